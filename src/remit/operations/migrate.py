"""Bringing a shared store to this Remit's format. It takes no session, as none can be had until that is done."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from remit.control import signing_key
from remit.control.session import require_scope
from remit.home import Home, account_name
from remit.model.access.actor import Actor, Scope
from remit.model.advice import Command, next_step
from remit.model.errors import Refused
from remit.model.notices import Change
from remit.operations.open_store import VARIABLE
from remit.store import Store
from remit.store.collections.cluster_settings import ClusterSetting
from remit.store.errors import StoreOutdated
from remit.store.schema import VERSION


@dataclass(frozen=True)
class Migrated:
    place: str
    format: str
    was: str | None
    """None if there was nothing to do."""


def migrate(home: Home, url: str | None, actor: Actor, agree: Callable[[str], bool]) -> Migrated:
    """`agree` is given the database's name. It is refused while any other Remit is at work on that."""
    require_scope(actor, Scope.ADMIN)
    if not url:
        raise Refused(
            (
                f"This is for a store on PostgreSQL, and {VARIABLE} is not set. Any command upgrades a "
                "SQLite store, and copies it first. " + next_step("To move one to PostgreSQL", Command("move"))
            ),
            code="not-shared",
        )
    try:
        with closing(Store(home.database, account_name(), url=url)) as store:
            return Migrated(store.location, VERSION, None)
    except StoreOutdated as outdated:
        place, was = outdated.location, outdated.version
    if not agree(place):
        raise Refused("Nothing was changed.", code="declined")
    with closing(Store(home.database, account_name(), url=url, upgrade=True)) as store, store.write() as tx:
        if ClusterSetting.SIGNING_KEY in tx.cluster_settings.get_all():
            signing_key.share(home, tx)
        detail = {"from": was, "to": VERSION}
        tx.audit.add(
            [
                Change(each.name, None, None, None, actor.name, "migrated", tx.now, detail)
                for each in tx.owners.list_all()
            ]
        )
    return Migrated(place, VERSION, was)
