"""Wiring: from this process's environment to a session on the store."""

import os

from remit.control.access import authenticate
from remit.control.session import Session
from remit.home import Home, account_name
from remit.model.actor import Actor
from remit.store import Store


def open_store(*, thorough: bool = False) -> tuple[Store, Home]:
    home = Home.locate()
    home.create()
    return Store(home.database, account_name(), url=os.environ.get("REMIT_DATABASE_URL"), thorough=thorough), home


def open_session(*, thorough: bool = False) -> Session:
    """Whoever can open the home folder acts for its first owner, unless they choose to act as a token."""
    store, home = open_store(thorough=thorough)
    if token := os.environ.get("REMIT_TOKEN"):
        return authenticate(store, home, token)
    with store.read() as tx:
        return Session(store, home, Actor(account_name(), tx.owners.first().name))
