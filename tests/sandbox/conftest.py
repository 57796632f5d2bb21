import os

import pytest

from remit.sandbox.choose import SandboxUnavailable
from tests.sandbox.driver import sandbox_named
from tests.sandbox.world import SANDBOXES, SUPERVISED, Driver, World, with_srt
from tests.support.programs import missing


def working(name):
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
    return working(request.param)


@pytest.fixture(params=SUPERVISED)
def supervised(request):
    """Those in which Remit sees each write and connection."""
    return working(request.param)


@pytest.fixture(params=[*SUPERVISED, "bubblewrap-abi4", "landlock-abi4", "landlock-abi2"])
def any_kernel(request):
    """Also Landlock as Ubuntu 24.04 and Debian 12 have it."""
    return working(request.param)


@pytest.fixture(params=[None, *SANDBOXES], ids=["unconfined", *SANDBOXES])
def anywhere(request):
    return working(request.param)


@pytest.fixture
def bubblewrap():
    return working("bubblewrap")


@pytest.fixture
def srt():
    return working("srt")


@pytest.fixture
def landlock():
    return working("landlock")
