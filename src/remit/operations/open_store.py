"""Opens a home's store, on SQLite or PostgreSQL, and finds the database's URL.

A store that is not the home's own is refused, since it would look empty or would fire the same slots.
"""

import os
import shlex
from contextlib import suppress

from remit.control import signing_key
from remit.home import Home, account_name
from remit.model.advice import Command, linked_step, next_step
from remit.model.errors import BadInput, Refused
from remit.runfiles import postgres_marker
from remit.runfiles.backup.swap import roll_back_swap
from remit.runfiles.locks import lock_home_shared
from remit.store import Store
from remit.store.admin.health import has_tasks
from remit.store.collections.cluster_settings import ClusterSetting
from remit.worker_wakeup import get_node_id

URL_VARIABLE, URL_FILE_VARIABLE = "REMIT_DATABASE_URL", "REMIT_DATABASE_URL_FILE"
_MAX_URL_LENGTH = 8192


def open_home_store(home: Home, url: str | None, *, thorough: bool = False, allow_restored: bool = False) -> Store:
    """Open the home's store: the PostgreSQL database at `url`, or else its SQLite file.

    `thorough` checks a SQLite file's integrity. `allow_restored` opens a database that was restored from a dump and has
    not been through `remit resettle`.
    """
    lock = lock_home_shared(home)  # so that no move ends between the checks and the opening
    try:
        roll_back_swap(home)
        require_own_store(home, url)
        store = Store(home.database, account_name(), url=url, thorough=thorough)
        try:
            if url:
                _join_cluster(store, home, allow_restored)
            else:
                with suppress(OSError):  # a marker is stale once a SQLite store has been put back
                    postgres_marker.path_of(home).unlink()
        except BaseException:
            store.close()
            raise
        return store
    finally:
        os.close(lock)


def require_own_store(home: Home, url: str | None) -> None:
    """Refuse a `url` while the home's SQLite store has tasks, and no `url` once the home has moved to PostgreSQL."""
    if home.database.exists():
        if url and has_tasks(home.database):
            raise Refused(
                f"{URL_VARIABLE} is set, but the tasks in {home.database} have not been moved to PostgreSQL. "
                "Unset it to use them where they are, or set REMIT_HOME to another folder. "
                + next_step("To move them", Command("move")),
                code="not-moved",
            )
    elif not url and (marker := postgres_marker.read(home)):
        way_back = (
            next_step(
                "To go back to the store as it was before the move, stop every node, and then",
                Command("restore", shlex.quote(str(home.root / marker.kept))),
            )
            if marker.kept
            else f"To start a SQLite store here instead, remove {postgres_marker.path_of(home)}."
        )
        problem = f"The store of {home.root} is {marker.place}, but {URL_VARIABLE} is not set."
        raise Refused(f"{problem} Set it. " + way_back, code="moved")


def _join_cluster(store: Store, home: Home, allow_restored: bool) -> None:
    """Make this home a node of a shared store: share the signing key, and note in the home where the store is.

    Raises Refused if a move to the store is unfinished, or if the store was restored from a dump.
    """
    with store.read() as tx:
        settings, table_oids = tx.cluster_settings.get_all(), tx.cluster_settings.get_table_oids()
    marker = postgres_marker.read(home)
    if ClusterSetting.ARRIVING in settings:
        # A move has happened once the old store has been set aside, even if it was cut off just then.
        is_set_aside = marker and marker.kept and (home.root / marker.kept).exists() and not home.database.exists()
        if not (is_set_aside and settings[ClusterSetting.ARRIVING] == get_node_id(home)):
            raise Refused(
                f"A move to {store.location} is under way, or was cut off. "
                + linked_step("Wait for it, or run this again in the home that was being moved", Command("move")),
                code="moving",
            )
    # Loading a dump makes the tables anew, with other OIDs than those on record.
    if settings.get(ClusterSetting.TABLES, table_oids) != table_oids and not allow_restored:
        raise Refused(
            f"{store.location} was restored from a dump, so what it has still to do may have been done. "
            + linked_step("Stop every node, and see that nothing is replayed", Command("resettle")),
            code="restored",
        )
    if (
        ClusterSetting.ARRIVING in settings
        or ClusterSetting.TABLES not in settings
        or signing_key.needs_sharing(home, settings)
    ):
        with store.write() as tx:
            if ClusterSetting.ARRIVING in settings:
                tx.cluster_settings.remove(ClusterSetting.ARRIVING)
            if ClusterSetting.TABLES not in tx.cluster_settings.get_all():
                tx.cluster_settings.put(ClusterSetting.TABLES, table_oids)
            signing_key.share_key(home, tx)
            settings = tx.cluster_settings.get_all()
    signing_key.install_store_key(home, settings)
    if not marker or marker.place != store.location:
        postgres_marker.write(home, postgres_marker.PostgresMarker(store.location, marker.kept if marker else None))


def read_database_url() -> str | None:
    """Read the PostgreSQL URL from the environment, or from the file that it names. Return None for SQLite.

    The URL may hold a password, and so may the file's name if the URL was put in the wrong variable. Show neither.
    """
    if url := os.environ.get(URL_VARIABLE, "").strip():
        return url
    if not (path := os.environ.get(URL_FILE_VARIABLE, "").strip()):
        return None
    _refuse_if_runs_can_read(path := os.path.realpath(os.path.expanduser(path)))
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            url = file.read(_MAX_URL_LENGTH).strip()
    except OSError as error:
        raise BadInput(f"The file that {URL_FILE_VARIABLE} names cannot be read: {error.strerror}.") from error
    if not url or "\n" in url:
        raise BadInput(f"The file that {URL_FILE_VARIABLE} names must hold one line: the database's URL.")
    return url


def _refuse_if_runs_can_read(path: str) -> None:
    from remit.sandbox.policy.system import SystemPaths

    for folder in SystemPaths().readable_folders(network=False):
        if path.startswith(f"{folder}/"):
            raise BadInput(
                f"The file that {URL_FILE_VARIABLE} names is in {folder}, which runs may read. "
                "Keep it in Remit's home, or under /run."
            )
