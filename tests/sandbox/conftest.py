"""Fixtures for each sandbox, and for the tree of folders that commands run in."""

import os

import pytest

from remit.sandbox.choose import SandboxUnavailable
from tests.sandbox.driver import sandbox_named
from tests.sandbox.world import SANDBOXES, SUPERVISED, Driver, World, with_srt
from tests.support.programs import missing


def require_sandbox(name):
    try:
        sandbox_named(name)
    except SandboxUnavailable as problem:
        missing(f"{name} ({problem})")
    return name


@pytest.fixture(autouse=True)
def srt_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", with_srt(os.environ["PATH"]))


@pytest.fixture(scope="session")
def driver():
    with Driver(PATH=with_srt(os.environ["PATH"])) as driver:
        yield driver


@pytest.fixture
def world(tmp_path, driver):
    return World(tmp_path.resolve(), driver)


@pytest.fixture(params=SANDBOXES)
def sandbox(request):
    return require_sandbox(request.param)


@pytest.fixture(params=SUPERVISED)
def supervised(request):
    """Each sandbox in which Remit sees each write and connection."""
    return require_sandbox(request.param)


@pytest.fixture(params=[*SUPERVISED, "bubblewrap-abi4", "landlock-abi4", "landlock-abi2"])
def any_kernel(request):
    """Each supervised sandbox, also with the older Landlock of Ubuntu 24.04 and Debian 12."""
    return require_sandbox(request.param)


@pytest.fixture(params=[None, *SANDBOXES], ids=["unconfined", *SANDBOXES])
def anywhere(request):
    return require_sandbox(request.param)


@pytest.fixture
def bubblewrap():
    return require_sandbox("bubblewrap")


@pytest.fixture
def srt():
    return require_sandbox("srt")


@pytest.fixture
def landlock():
    return require_sandbox("landlock")
