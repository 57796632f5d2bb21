"""Wiring: from this process's environment to a session on the store."""

import os

from remit.control.access import authenticate
from remit.control.database_url import database_url
from remit.control.opening import open_in
from remit.control.session import Session
from remit.home import Home, account_name
from remit.model.actor import Actor
from remit.model.worker import Role
from remit.store import Store


def open_store(*, thorough: bool = False, restored_too: bool = False) -> tuple[Store, Home]:
    home = Home.locate()
    home.create()
    return open_in(home, database_url(), thorough=thorough, restored_too=restored_too), home


def open_session(*, thorough: bool = False, restored_too: bool = False) -> Session:
    return session_on(*open_store(thorough=thorough, restored_too=restored_too))


def session_on(store: Store, home: Home) -> Session:
    """Whoever can open the home folder acts for its first owner, unless they choose to act as a token."""
    if token := os.environ.get("REMIT_TOKEN"):
        return authenticate(store, home, token)
    with store.read() as tx:
        return Session(store, home, Actor(account_name(), tx.owners.first().name))


def settle_remains(store: Store, home: Home) -> None:
    """Signing on as a worker settles what dead ones left."""
    from remit.config import Config
    from remit.scheduler.loop import Loop

    with Loop(store, home, Config.load(home), Role.RUN):
        pass
