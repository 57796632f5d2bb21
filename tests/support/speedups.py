"""A plugin that spares each test the work that is the same for all of them."""

import gc
import os
import ssl
import subprocess
import sys
from functools import cache

import pytest

from tests.support import forking
from tests.support.stores import share_compiled_statements


def pytest_addoption(parser):
    parser.addoption("--cold", action="store_true", help="Start every process of Remit's in a new interpreter.")


def pytest_configure(config):
    config.addinivalue_line("markers", "cold: starts every process of Remit's in a new interpreter")
    share_compiled_statements()
    # Each HTTP client reads the whole of a file of certificates, but a folder of them only as it has need.
    if folder := ssl.get_default_verify_paths().capath:
        os.environ["SSL_CERT_DIR"] = folder
        os.environ.pop("SSL_CERT_FILE", None)
    gc.disable()


def pytest_collection_finish():
    """What is imported by now is never garbage."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


def pytest_unconfigure():
    forking.close()


@pytest.fixture(autouse=True)
def _forking(request):
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux" and not (request.config.option.cold or request.node.get_closest_marker("cold")):
            patch.setattr(subprocess.Popen, "_execute_child", forking.execute_child)
        yield


@pytest.fixture(autouse=True)
def _one_api(request):
    """Its routes are slow to build, and each request brings them its own store."""
    with pytest.MonkeyPatch.context() as patch:
        if "http" in request.fixturenames:
            patch.setattr("remit.api.app.build", _api_builder())
        yield


@cache
def _api_builder():
    from remit.api.app import build

    return cache(build)
