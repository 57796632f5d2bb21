"""The sandboxes that the jobs run in, and the PostgreSQL server that the database jobs use."""

import os

import pytest

from remit.sandbox.choose import SandboxUnavailable
from tests.differential.check import Fault
from tests.differential.services import SocketPostgres
from tests.sandbox.world import SUPERVISED
from tests.support import postgres
from tests.support.programs import missing, need_program


@pytest.fixture(params=os.environ.get("REMIT_TEST_SANDBOXES", "").split() or SUPERVISED)
def sandbox_name(request):
    if request.param == "bubblewrap":
        need_program("bwrap")
    return request.param


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """srt refuses some grants, and cannot always name a repair. A false success or a loss still fails the test."""
    try:
        return (yield)
    except (SandboxUnavailable, Fault) as error:
        why = error.kind if isinstance(error, Fault) else error.message
        if item.funcargs.get("sandbox_name") == "srt" and (why.startswith("srt cannot") or "repair" in why):
            pytest.xfail(why)
        raise


@pytest.fixture(scope="session")
def database_server():
    if not postgres.programs():
        missing("PostgreSQL")
    server = SocketPostgres()
    yield server
    server.close()
