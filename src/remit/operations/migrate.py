"""`remit migrate`: upgrades a store on PostgreSQL to this Remit's format.

Nothing here takes a session, as none can be opened on a store of an older format.
"""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

from remit.control import signing_key
from remit.control.session import require_scope
from remit.home import Home, account_name
from remit.model.access.actor import Actor, Scope
from remit.model.advice import Command, next_step
from remit.model.errors import Refused
from remit.model.notices import AuditEntry
from remit.operations.open_store import URL_VARIABLE
from remit.store import Store
from remit.store.collections.cluster_settings import ClusterSetting
from remit.store.errors import StoreOutdated
from remit.store.schema import VERSION


@dataclass(frozen=True)
class MigrationResult:
    """The result of `migrate`. The fields' names are keys in `--json`."""

    place: str
    """The database's name, without its password."""
    format: str
    was: str | None
    """The format before the upgrade, or None if there was nothing to do."""


def migrate(home: Home, url: str | None, actor: Actor, confirm: Callable[[str], bool]) -> MigrationResult:
    """Upgrade the database at `url` if it is outdated and `confirm`, which is given its name, agrees.

    Raises Refused while any other Remit is using the database.
    """
    require_scope(actor, Scope.ADMIN)
    if not url:
        raise Refused(
            f"This is for a store on PostgreSQL, and {URL_VARIABLE} is not set. Any command upgrades a "
            "SQLite store, and copies it first. " + next_step("To move one to PostgreSQL", Command("move")),
            code="not-shared",
        )
    try:
        with closing(Store(home.database, account_name(), url=url)) as store:
            return MigrationResult(store.location, VERSION, None)
    except StoreOutdated as outdated:
        location, old_format = outdated.location, outdated.version
    if not confirm(location):
        raise Refused("Nothing was changed.", code="declined")
    with closing(Store(home.database, account_name(), url=url, upgrade=True)) as store, store.write() as tx:
        if ClusterSetting.SIGNING_KEY in tx.cluster_settings.get_all():
            signing_key.share_key(home, tx)
        detail = {"from": old_format, "to": VERSION}
        tx.audit.add(
            [
                AuditEntry(owner.name, None, None, None, actor.name, "migrated", tx.now, detail)
                for owner in tx.owners.list_all()
            ]
        )
    return MigrationResult(location, VERSION, old_format)
