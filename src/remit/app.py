"""Wiring: from this process's environment to a session on the store."""

import os

from remit.control.session import Session
from remit.home import Home, account_name
from remit.model.actor import Actor
from remit.model.errors import BadInput
from remit.store import Store


def open_session(*, thorough: bool = False) -> Session:
    """Whoever can open the home folder acts for its first owner."""
    if os.environ.get("REMIT_DATABASE_URL"):
        raise BadInput("REMIT_DATABASE_URL is set, but Remit keeps its store in SQLite, in REMIT_HOME. Unset it.")
    home, account = Home.locate(), account_name()
    home.create()
    store = Store(home.database, account, thorough=thorough)
    with store.read() as tx:
        return Session(store, home, Actor(account, tx.owners.first()))
