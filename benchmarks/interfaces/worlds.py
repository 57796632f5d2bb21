"""A home, a store and a scheduler in this process, for each size."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.interfaces.timing import SCALES
from benchmarks.subjects import SYSTEM_PATH
from tests.support.world import World


@contextmanager
def open_worlds(folder: Path) -> Iterator[list[tuple[World, int]]]:
    """Give each world with its scale."""
    (folder / "user").mkdir(parents=True)
    with patch.dict(os.environ, HOME=str(folder / "user"), PATH=SYSTEM_PATH, no_proxy="*"), ExitStack() as stack:
        worlds = []
        for scale in SCALES:
            (folder / str(scale)).mkdir()
            worlds.append((world := World(folder / str(scale)), scale))
            stack.callback(world.store.close)
        yield worlds
