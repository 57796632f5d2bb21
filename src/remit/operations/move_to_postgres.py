"""Moving a SQLite home to PostgreSQL. Until its last step the old store is the one in use, and the new one is shut."""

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
from remit.model.ids import new_id, short
from remit.model.notices import Change
from remit.operations.backups.after_restore import require_no_others
from remit.operations.open_store import open_in
from remit.runfiles import layout, postgres_marker, run_dirs
from remit.runfiles.durable import fsync_path
from remit.runfiles.locks import lock_home_exclusively
from remit.store import Store
from remit.store.admin.health import has_workers
from remit.store.collections.cluster_settings import ClusterSetting
from remit.worker_wakeup import get_node_id

Stage = Callable[[str], AbstractContextManager[Callable[[int, int], None]]]
"""Given a stage's name, it gives what to tell of how much is done, and of how much."""


@dataclass(frozen=True)
class Moved:
    place: str
    rows: dict[str, int]
    """Of each table."""
    queued: int
    cut_off: int
    """Runs that were executing when their worker died."""
    kept: Path


def require_movable(home: Home) -> None:
    """Before its store is opened, which would make or upgrade it."""
    if not home.database.exists():
        found = postgres_marker.read(home)
        why = f"its store is {found.place} already" if found else "it has no SQLite store. Check REMIT_HOME"
        raise Refused(f"There is nothing to move in {home.root}: {why}.", code="nothing-to-move")
    with _alone(home):
        pass


@needs(Scope.ADMIN)
def move(
    session: Session, url: str, agree: Callable[[str], bool], settle: Callable[[Store, Home], None], stage: Stage
) -> Moved:
    """It closes the session. `agree` is given the database's name, and `settle` sees to what dead workers left."""
    home = session.home
    session.store.close()
    with _opened_aside(home, url) as target:
        _require_vacant(target, home)
        if not agree(target.location):
            raise Refused("Nothing was moved.", code="declined")
        with closing(open_in(home, None)) as source:
            with source.read() as tx:
                cut_off, workers = len(tx.attempts.list_open()), tx.workers.list_all()
            if cut_off or workers:
                settle(source, home)
        with _alone(home):
            if not home.database.exists() or has_workers(home.database):
                raise _in_use(home)
            _require_vacant(target, home)
            rows, queued = _copy(home, target, session.actor, stage)
            kept = _set_aside(home, target)
            with target.write() as tx:
                tx.cluster_settings.remove(ClusterSetting.ARRIVING)
    return Moved(target.location, rows, queued, cut_off, kept)


def _copy(home: Home, target: Store, actor: Actor, stage: Stage) -> tuple[dict[str, int], int]:
    from remit.store.admin import copy_files, copy_rows

    copy_rows.clear_for_copy(target, node := get_node_id(home))
    with stage("Copying rows") as on_progress:
        copied = copy_rows.copy_rows(home.database, target, node, on_progress)
    with stage("Checking rows") as on_progress:
        differing = copy_rows.find_differing_tables(target, copied, on_progress)
    _require_same([f"The table {name} differs from its copy." for name in differing])
    with stage("Copying files") as on_progress:
        copy_files.copy_all(target, home, on_progress)
    _require_same(list(copy_files.compare_all(target, home)))
    queued = copy_rows.enqueue_queued_runs(target)
    with target.write() as tx:
        key_check.bring_along(home, tx)
        tx.cluster_settings.put(ClusterSetting.TABLES, tx.cluster_settings.get_table_oids())
        tx.audit.add([Change.by(actor, "moved", tx.now, to=target.location)])
    return {name: each.rows for name, each in copied.items()}, queued


def _set_aside(home: Home, target: Store) -> Path:
    """The rename is the moment of the move."""
    from remit.store.admin.copy_rows import merge_write_ahead_log

    kept = layout.replaced_folder(home) / f"remit-{target.clock():%Y%m%d-%H%M%S}-{short(new_id())}.db"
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


def _require_vacant(target: Store, home: Home) -> None:
    """But for what an earlier try from this home left."""
    from remit.store.admin.copy_rows import find_nonempty_table

    with target.read() as tx:
        arriving = tx.cluster_settings.get_all().get(ClusterSetting.ARRIVING)
    if arriving != get_node_id(home) and (
        held := "another home's unfinished move" if arriving else find_nonempty_table(target)
    ):
        raise Refused(
            f"{target.location} is not empty ({held}), so nothing was moved. Make a new database, and name that.",
            code="not-empty",
        )
    require_no_others(target)


def _require_same(differences: list[str]) -> None:
    if differences:
        more = f" And {len(differences) - 3:,} more." if differences[3:] else ""
        raise Refused(
            (
                "The copy is not whole, so this home goes on with SQLite. "
                f"{' '.join(differences[:3])}{more} " + next_step("Once that is mended", Command("move"))
            ),
            code="copy-differs",
        )


@contextmanager
def _opened_aside(home: Home, url: str) -> Iterator[Store]:
    """In a home of its own, since an open store keeps anyone from being alone in its home."""
    aside = Home(layout.scratch_folder(home) / f"moving-{new_id()}")
    aside.create()
    try:
        with closing(Store(aside.database, account_name(), url=url)) as store:
            yield store
    finally:
        run_dirs.remove(aside.root)


@contextmanager
def _alone(home: Home) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            stack.enter_context(lock_home_exclusively(home))
        except Refused as error:
            raise _in_use(home) if error.code == "in-use" else error from None
        yield


def _in_use(home: Home) -> Refused:
    return Refused(
        f"Remit is running in {home.root}, so nothing was moved. Stop its server or service, and whatever else has "
        "the store open, such as `remit tick`, `remit run` or `remit mcp`, and try again.",
        code="in-use",
    )
