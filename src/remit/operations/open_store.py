"""Opening a home's store, and never another one, which would look empty or would fire the same slots."""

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


def open_in(home: Home, url: str | None, *, thorough: bool = False, restored_too: bool = False) -> Store:
    lock = lock_home_shared(home)  # so that no move ends between the look and the opening
    try:
        roll_back_swap(home)
        require_own_store(home, url)
        store = Store(home.database, account_name(), url=url, thorough=thorough)
        try:
            if url:
                _join(store, home, restored_too)
            else:
                with suppress(OSError):  # the store has been put back
                    postgres_marker.path_of(home).unlink()
        except BaseException:
            store.close()
            raise
        return store
    finally:
        os.close(lock)


def require_own_store(home: Home, url: str | None) -> None:
    if home.database.exists():
        if url and has_tasks(home.database):
            raise Refused(
                (
                    f"{VARIABLE} is set, but the tasks in {home.database} have not been moved to PostgreSQL. "
                    "Unset it to use them where they are, or set REMIT_HOME to another folder. "
                    + next_step("To move them", Command("move"))
                ),
                code="not-moved",
            )
    elif not url and (found := postgres_marker.read(home)):
        back = (
            next_step(
                "To go back to the store as it was before the move, stop every node, and then",
                Command("restore", shlex.quote(str(home.root / found.kept))),
            )
            if found.kept
            else f"To start a SQLite store here instead, remove {postgres_marker.path_of(home)}."
        )
        raise Refused(
            f"The store of {home.root} is {found.place}, but {VARIABLE} is not set. Set it. {back}", code="moved"
        )


def _join(store: Store, home: Home, restored_too: bool) -> None:
    with store.read() as tx:
        marks, numbers = tx.cluster_settings.get_all(), tx.cluster_settings.get_table_oids()
    found = postgres_marker.read(home)
    if ClusterSetting.ARRIVING in marks:
        # A move has happened once the old store has been set aside, even if it was cut off just then.
        has_left = found and found.kept and (home.root / found.kept).exists() and not home.database.exists()
        if not (has_left and marks[ClusterSetting.ARRIVING] == get_node_id(home)):
            raise Refused(
                (
                    f"A move to {store.location} is under way, or was cut off. "
                    + linked_step("Wait for it, or run this again in the home that was being moved", Command("move"))
                ),
                code="moving",
            )
    if marks.get(ClusterSetting.TABLES, numbers) != numbers and not restored_too:
        raise Refused(
            (
                f"{store.location} was restored from a dump, so what it has still to do may have been "
                "done. " + linked_step("Stop every node, and see that nothing is replayed", Command("resettle"))
            ),
            code="restored",
        )
    if ClusterSetting.ARRIVING in marks or ClusterSetting.TABLES not in marks or signing_key.needs_sharing(home, marks):
        with store.write() as tx:
            if ClusterSetting.ARRIVING in marks:
                tx.cluster_settings.remove(ClusterSetting.ARRIVING)
            if ClusterSetting.TABLES not in tx.cluster_settings.get_all():
                tx.cluster_settings.put(ClusterSetting.TABLES, numbers)
            signing_key.share(home, tx)
            marks = tx.cluster_settings.get_all()
    signing_key.take(home, marks)
    if not found or found.place != store.location:
        postgres_marker.write(home, postgres_marker.PostgresMarker(store.location, found.kept if found else None))


VARIABLE, FILE_VARIABLE = "REMIT_DATABASE_URL", "REMIT_DATABASE_URL_FILE"
_LONGEST = 8192


def database_url() -> str | None:
    """It may hold a password, and so may a file's name that was typed in the wrong variable. Show neither."""
    if url := os.environ.get(VARIABLE, "").strip():
        return url
    if not (path := os.environ.get(FILE_VARIABLE, "").strip()):
        return None
    _refuse_if_open_to_runs(path := os.path.realpath(os.path.expanduser(path)))
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            url = file.read(_LONGEST).strip()
    except OSError as error:
        raise BadInput(f"The file that {FILE_VARIABLE} names cannot be read: {error.strerror}.") from error
    if not url or "\n" in url:
        raise BadInput(f"The file that {FILE_VARIABLE} names must hold one line: the database's URL.")
    return url


def _refuse_if_open_to_runs(path: str) -> None:
    from remit.sandbox.policy.system import SystemPaths

    for folder in SystemPaths().readable_folders(network=False):
        if path.startswith(f"{folder}/"):
            raise BadInput(
                f"The file that {FILE_VARIABLE} names is in {folder}, which runs may read. "
                "Keep it in Remit's home, or under /run."
            )
