"""The sandboxes that the jobs run in, and the PostgreSQL server that the database jobs use."""

import os

import pytest

from remit.sandbox.choose import SandboxUnavailable
from tests.differential.check import Fault
from tests.differential.services import SocketPostgres
from tests.sandbox.world import SUPERVISED
from tests.support import postgres
from tests.support.programs import missing, need_program

KNOWN_UNDER_SRT = {
    "It lost data.": """
        tar-then-remove remove-what-is-not-listed copy-and-truncate copy-and-truncate-by-size
        archive-what-arrives-later
    """,
    "It succeeded as a different job.": """
        find-delete-in-tmp glob-in-tmp glob-in-tmp-from-a-script a-folder-as-a-lock cp-settings
        cp-to-a-folder-that-is-not-there-yet link-to-the-latest-copy zip pg-dump-over-the-last-dump
        sqlite-dump-into-gzip glob-with-no-grant kill-0-from-a-pid-file df mountpoint ss
        msmtp-then-empty-the-outbox collect-what-arrives-later count-and-rotate 17
    """,
}
"""The jobs, by name or seed, that show each fault under srt on Linux. docs/sandbox.md describes them."""


@pytest.fixture(params=os.environ.get("REMIT_TEST_SANDBOXES", "").split() or SUPERVISED)
def sandbox_name(request):
    if request.param == "bubblewrap":
        need_program("bwrap")
    return request.param


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """srt refuses some grants, and cannot always name a repair. Any other fault fails, unless it is known."""
    try:
        return (yield)
    except (SandboxUnavailable, Fault) as error:
        why = error.kind if isinstance(error, Fault) else error.message
        job = str(item.funcargs.get("name") or item.funcargs.get("seed"))
        is_known = why.startswith("srt cannot") or "repair" in why or job in KNOWN_UNDER_SRT.get(why, "").split()
        if item.funcargs.get("sandbox_name") == "srt" and is_known:
            pytest.xfail(why)
        raise


@pytest.fixture(scope="session")
def database_server():
    if not postgres.programs():
        missing("PostgreSQL")
    server = SocketPostgres()
    yield server
    server.close()
