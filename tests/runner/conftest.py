"""Fixtures that choose the sandbox and the folders of a test's runs."""

import os
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import pytest

from remit.runfiles.scratch import remove_tree


@pytest.fixture
def tmp_path(request, tmp_path):
    """In the folder that a test is given as `anywhere`: a run's own /tmp is built around what lies in the real."""
    if "anywhere" not in request.fixturenames:
        yield tmp_path
        return
    yield Path(folder := tempfile.mkdtemp(dir=request.getfixturevalue("anywhere"))).resolve()
    remove_tree(folder)


@pytest.fixture(params=["/tmp", "/var/tmp"], ids=["home-in-tmp", "home-elsewhere"])
def anywhere(request):
    return request.param


@pytest.fixture
def home(confined):
    return confined.root / "user"


@pytest.fixture
def in_tmp():
    """A name in the machine's /tmp that is free. Whatever starts with it is removed afterwards."""
    yield (path := Path("/tmp", "job" + "".join(filter(str.isalpha, uuid.uuid4().hex * 2))[:12] + uuid.uuid4().hex[:3]))
    for each in path.parent.glob(f"{path.name}*"):
        with suppress(OSError):
            remove_tree(str(each)) if each.is_dir() else os.unlink(each)
