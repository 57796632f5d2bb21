"""Opens the store and a session on it, as this process's environment directs. CLI commands start here."""

import os
import time
from collections.abc import Callable

from remit.control.authenticate import authenticate
from remit.control.session import Session
from remit.home import Home, account_name
from remit.model.access.actor import Actor
from remit.model.worker import Role
from remit.operations.open_store import open_home_store, read_database_url
from remit.store import Store
from remit.store.identity import StoreInOlderUse
from remit.worker_wakeup import wake_workers

_HANDOVER_SECONDS = 15
"""How long to wait for an older server to release the store."""


def open_store(
    *, thorough: bool = False, allow_restored: bool = False, wait_for_handover: bool = True
) -> tuple[Store, Home]:
    """Locate and create Remit's home, and open its store.

    With `wait_for_handover`, this waits a little for an older server that has the store and is about to hand over.
    """
    home, deadline = Home.locate(), time.monotonic() + _HANDOVER_SECONDS
    home.create()
    while True:
        try:
            return open_home_store(home, read_database_url(), thorough=thorough, allow_restored=allow_restored), home
        except StoreInOlderUse:
            if not wait_for_handover or time.monotonic() > deadline or not any(home.restarts.glob("*")):
                raise
            wake_workers(home)  # each one then checks whether Remit's files have changed
            time.sleep(0.5)


def open_session(*, thorough: bool = False, allow_restored: bool = False) -> Session:
    return make_session(*open_store(thorough=thorough, allow_restored=allow_restored))


def open_session_in_handover(ask_for_store: Callable[[], None]) -> Session:
    """Open a new server's session in a handover. If the store must be upgraded, the old server first leaves it."""
    from remit.config.live import FallbackConfig

    # The config is read first, since the old server cannot come back once it has left the store.
    config = FallbackConfig(Home.locate())()
    try:
        session = make_session(*open_store(wait_for_handover=False))
    except StoreInOlderUse:
        ask_for_store()
        session = open_session()
    session.config = config
    return session


def make_session(store: Store, home: Home) -> Session:
    """Make a session for the token in REMIT_TOKEN or, with none, for the first owner.

    Whoever can open the home folder is trusted to act for its first owner.
    """
    if token := os.environ.get("REMIT_TOKEN"):
        return authenticate(store, home, token)
    with store.read() as tx:
        return Session(store, home, Actor(account_name(), tx.owners.get_first().name))


def settle_abandoned_runs(store: Store, home: Home) -> None:
    """Settle the runs that dead workers left behind, by registering as a worker for a moment."""
    from remit.config import Config
    from remit.scheduler.loop import Loop

    with Loop(store, home, Config.load(home), Role.RUN):
        pass
