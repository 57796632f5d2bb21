"""An attempt's usage so far, on disk, so that a run which is cut off still shows what it spent."""

import json
from pathlib import Path

from remit.model.outcome import Usage


def write_usage(path: Path, usage: Usage) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".new")
    draft.write_text(json.dumps(vars(usage)))
    draft.replace(path)


def read_usage(path: Path) -> Usage:
    try:
        return Usage(**json.loads(path.read_text()))
    except FileNotFoundError:
        return Usage()
    except (OSError, ValueError):
        return Usage(cost=None)
