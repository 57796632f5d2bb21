"""Wiring: from this process's environment to a session on the store."""

import os
import time
from collections.abc import Callable

from remit.control.authenticate import authenticate
from remit.control.session import Session
from remit.home import Home, account_name
from remit.model.access.actor import Actor
from remit.model.worker import Role
from remit.operations.open_store import database_url, open_in
from remit.store import Store
from remit.store.identity import StoreInOlderUse
from remit.worker_wakeup import wake_workers

_HANDOVER_SECONDS = 15


def open_store(*, thorough: bool = False, restored_too: bool = False, patient: bool = True) -> tuple[Store, Home]:
    """If `patient`, it waits a little for an older server that is about to hand over."""
    home, deadline = Home.locate(), time.monotonic() + _HANDOVER_SECONDS
    home.create()
    while True:
        try:
            return open_in(home, database_url(), thorough=thorough, restored_too=restored_too), home
        except StoreInOlderUse:
            if not patient or time.monotonic() > deadline or not any(home.restarts.glob("*")):
                raise
            wake_workers(home)  # which has each look at its files
            time.sleep(0.5)


def open_session(*, thorough: bool = False, restored_too: bool = False) -> Session:
    return session_on(*open_store(thorough=thorough, restored_too=restored_too))


def open_session_after(ask_for_store: Callable[[], None]) -> Session:
    """Open a new server's session in a handover. If the store must be upgraded, the old server first leaves it."""
    from remit.config.live import LastSoundConfig

    config = LastSoundConfig(Home.locate())()  # the older one could not come back, so a fault must be found before
    try:
        session = session_on(*open_store(patient=False))
    except StoreInOlderUse:
        ask_for_store()
        session = open_session()
    session.config = config
    return session


def session_on(store: Store, home: Home) -> Session:
    """Whoever can open the home folder acts for its first owner, unless they choose to act as a token."""
    if token := os.environ.get("REMIT_TOKEN"):
        return authenticate(store, home, token)
    with store.read() as tx:
        return Session(store, home, Actor(account_name(), tx.owners.get_first().name))


def settle_remains(store: Store, home: Home) -> None:
    """Signing on as a worker settles what dead ones left."""
    from remit.config import Config
    from remit.scheduler.loop import Loop

    with Loop(store, home, Config.load(home), Role.RUN):
        pass
