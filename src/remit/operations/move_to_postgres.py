"""`remit move`: copies a home's SQLite store and its runs' files to PostgreSQL.

Until the last step the SQLite store is the one in use, and the new one is marked so that nothing opens it.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from remit.control import key_check
from remit.control.session import Session, needs
from remit.home import Home, account_name
from remit.model.access.actor import Actor, Scope
from remit.model.advice import Command, next_step
from remit.model.errors import Refused
from remit.model.ids import new_id, shorten_id
from remit.model.notices import AuditEntry
from remit.operations.backups.after_restore import require_no_other_nodes
from remit.operations.open_store import open_home_store
from remit.runfiles import layout, postgres_marker, run_dirs
from remit.runfiles.durable import fsync_path
from remit.runfiles.locks import lock_home_exclusively
from remit.store import Store
from remit.store.admin.health import has_workers
from remit.store.collections.cluster_settings import ClusterSetting
from remit.worker_wakeup import get_node_id

ShowProgress = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]
"""Opens the progress display for a named stage. The display is called with the amount done and the total."""


@dataclass(frozen=True)
class MoveResult:
    """The result of `move`. The fields' names are keys in `--json`."""

    place: str
    """The database's name, without its password."""
    rows: dict[str, int]
    """The number of rows copied, by table."""
    queued: int
    cut_off: int
    """The number of runs that were executing when their worker died."""
    kept: Path
    """Where the SQLite store has been put."""


def require_movable(home: Home) -> None:
    """Refuse unless the home has a SQLite store that nothing is using.

    Call this before opening the store, which would make or upgrade it.
    """
    if not home.database.exists():
        marker = postgres_marker.read(home)
        why = f"its store is {marker.place} already" if marker else "it has no SQLite store. Check REMIT_HOME"
        raise Refused(f"There is nothing to move in {home.root}: {why}.", code="nothing-to-move")
    with _lock_home(home):
        pass


@needs(Scope.ADMIN)
def move(
    session: Session,
    url: str,
    confirm: Callable[[str], bool],
    settle: Callable[[Store, Home], None],
    show_progress: ShowProgress,
) -> MoveResult:
    """Move the session's store to the empty database at `url`, and close the session.

    `confirm` is given the database's name. `settle` is called first if dead workers have left attempts open.
    """
    home = session.home
    session.store.close()
    with _open_in_scratch_home(home, url) as target:
        _require_empty(target, home)
        if not confirm(target.location):
            raise Refused("Nothing was moved.", code="declined")
        with closing(open_home_store(home, None)) as source:
            with source.read() as tx:
                cut_off, workers = len(tx.attempts.list_open()), tx.workers.list_all()
            if cut_off or workers:
                settle(source, home)
        with _lock_home(home):
            if not home.database.exists() or has_workers(home.database):
                raise _in_use_error(home)
            _require_empty(target, home)
            rows, queued = _copy_and_verify(home, target, session.actor, show_progress)
            kept = _set_sqlite_aside(home, target)
            with target.write() as tx:
                tx.cluster_settings.remove(ClusterSetting.ARRIVING)
    return MoveResult(target.location, rows, queued, cut_off, kept)


def _copy_and_verify(
    home: Home, target: Store, actor: Actor, show_progress: ShowProgress
) -> tuple[dict[str, int], int]:
    """Copy and verify the rows and files. Return the count of rows by table, and the count of queued runs."""
    from remit.store.admin import copy_files, copy_rows

    copy_rows.clear_for_copy(target, node := get_node_id(home))
    with show_progress("Copying rows") as on_progress:
        copied = copy_rows.copy_rows(home.database, target, node, on_progress)
    with show_progress("Checking rows") as on_progress:
        differing = copy_rows.find_differing_tables(target, copied, on_progress)
    _require_no_differences([f"The table {name} differs from its copy." for name in differing])
    with show_progress("Copying files") as on_progress:
        copy_files.copy_all(target, home, on_progress)
    _require_no_differences(list(copy_files.compare_all(target, home)))
    queued = copy_rows.enqueue_queued_runs(target)
    with target.write() as tx:
        key_check.adopt_home_keys(home, tx)
        tx.cluster_settings.put(ClusterSetting.TABLES, tx.cluster_settings.get_table_oids())
        tx.audit.add([AuditEntry.for_owner(actor, "moved", tx.now, to=target.location)])
    return {name: table.rows for name, table in copied.items()}, queued


def _set_sqlite_aside(home: Home, target: Store) -> Path:
    """Rename the SQLite store out of the way, which is what commits the move, and return its new path."""
    from remit.store.admin.copy_rows import merge_write_ahead_log

    kept = layout.replaced_folder(home) / f"remit-{target.clock():%Y%m%d-%H%M%S}-{shorten_id(new_id())}.db"
    merge_write_ahead_log(home.database)
    postgres_marker.write(home, postgres_marker.PostgresMarker(target.location, str(kept.relative_to(home.root))))
    try:
        kept.parent.mkdir(mode=0o700, exist_ok=True)
        home.database.rename(kept)
    except OSError as error:
        raise Refused(f"Nothing was moved, as {kept} cannot be made: {error.strerror}.", code="not-moved") from error
    for folder in (kept.parent, home.root):
        fsync_path(folder)
    return kept


def _require_empty(target: Store, home: Home) -> None:
    """Refuse a database that is in use, or holds anything but what an earlier try from this home left."""
    from remit.store.admin.copy_rows import find_nonempty_table

    with target.read() as tx:
        arriving = tx.cluster_settings.get_all().get(ClusterSetting.ARRIVING)
    is_own_retry = arriving == get_node_id(home)
    if not is_own_retry and (content := "another home's unfinished move" if arriving else find_nonempty_table(target)):
        raise Refused(
            f"{target.location} is not empty ({content}), so nothing was moved. Make a new database, and name that.",
            code="not-empty",
        )
    require_no_other_nodes(target)


def _require_no_differences(differences: list[str]) -> None:
    if differences:
        more = f" And {len(differences) - 3:,} more." if differences[3:] else ""
        raise Refused(
            "The copy is not whole, so this home goes on with SQLite. "
            f"{' '.join(differences[:3])}{more} " + next_step("Once that is mended", Command("move")),
            code="copy-differs",
        )


@contextmanager
def _open_in_scratch_home(home: Home, url: str) -> Iterator[Store]:
    """Open the new store in a scratch home, since an open store would prevent the exclusive lock on the real one."""
    scratch_home = Home(layout.scratch_folder(home) / f"moving-{new_id()}")
    scratch_home.create()
    try:
        with closing(Store(scratch_home.database, account_name(), url=url)) as store:
            yield store
    finally:
        run_dirs.remove(scratch_home.root)


@contextmanager
def _lock_home(home: Home) -> Iterator[None]:
    """Hold the home's exclusive lock, or refuse because Remit is running there."""
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_home_exclusively(home))
        except Refused as error:
            raise _in_use_error(home) if error.code == "in-use" else error from None
        yield


def _in_use_error(home: Home) -> Refused:
    return Refused(
        f"Remit is running in {home.root}, so nothing was moved. Stop its server or service, and whatever else has "
        "the store open, such as `remit tick`, `remit run` or `remit mcp`, and try again.",
        code="in-use",
    )
