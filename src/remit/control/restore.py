"""Putting a backup in place. It takes no session, since the store that it replaces may be past opening."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from remit.control.resettling import Resettled, resettle
from remit.control.session import require_scope
from remit.home import Home
from remit.model.actor import Actor, Scope
from remit.model.errors import Refused
from remit.model.ids import is_id, new_id, short
from remit.model.records import Change, Halt
from remit.runfiles import layout, shelves, signpost
from remit.runfiles.durable import sync
from remit.runfiles.ledger import Ledger
from remit.runfiles.locks import alone
from remit.runfiles.swap import surprises, swap, take_back
from remit.runfiles.unpacking import Unpacked, damaged, unpack
from remit.store import Store, StoreDamaged, Transaction
from remit.store.copies import halt_in, withdrawn_in
from remit.store.database import Clock

_PAGE = 500
_LEAVING = (
    "This takes the home off {}, and back to SQLite. Stop every other node for good, or both would run every slot."
)


@dataclass(frozen=True)
class Offer:
    """A backup that has been found sound."""

    made_at: datetime
    is_whole: bool
    tasks: int
    warnings: tuple[str, ...] = ()
    """Of links, and of what is not Remit's, among the things that it would replace."""


@dataclass(frozen=True)
class Restored:
    offer: Offer
    resettled: Resettled
    kept: Path | None
    """Where what it replaced now is."""
    halt: Halt | None
    """The backup's own, or one that was set since."""


def restore(
    home: Home, actor: Actor, file: Path, agree: Callable[[Offer], bool], clock: Clock | None = None
) -> Restored:
    """All is made ready in scratch. Only then is the home touched."""
    require_scope(actor, Scope.ADMIN)
    home.create()
    with alone(home):
        take_back(home)
    try:
        with _staging(home) as staged:
            found = unpack(file, staged.root)
            offer = _checked(staged, file, found, clock)
            if offer.is_whole:
                offer = replace(offer, warnings=tuple(surprises(home)))
            if (left := signpost.read(home)) and not home.database.exists():
                offer = replace(offer, warnings=(*offer.warnings, _LEAVING.format(left.place)))
            if not agree(offer):
                raise Refused("Nothing was restored.", code="declined")
            with alone(home):
                return _put_in_place(home, staged, actor, offer, clock)
    except OSError as error:
        raise Refused(
            f"Nothing was restored, as {home.root} could not take the backup: {error.strerror}.", code="not-restored"
        ) from error


@contextmanager
def _staging(home: Home) -> Iterator[Home]:
    (folder := layout.scratch(home) / f"{layout.STAGING_PREFIX}{new_id()}").mkdir(mode=0o700)
    try:
        yield Home(folder)
    finally:
        shelves.remove(folder)


def _checked(staged: Home, file: Path, found: Unpacked, clock: Clock | None) -> Offer:
    """Opening it also brings it up to date."""
    try:
        with closing(Store(staged.database, "", clock=clock, thorough=True)) as store, store.read() as tx:
            tasks = sum(len(tx.tasks.names(person.name)) for person in tx.owners.all())
    except StoreDamaged as error:
        raise damaged(file, "its store is not sound") from error
    except Refused as error:
        if error.code == "store-too-new":
            raise Refused(
                f"{file} was made by a newer version of Remit. Upgrade Remit.", code="backup-too-new"
            ) from None
        raise
    return Offer(found.made_at, found.is_whole, tasks)


def _put_in_place(home: Home, staged: Home, actor: Actor, offer: Offer, clock: Clock | None) -> Restored:
    os.stat(staged.database)  # or, if scratch has been cleared while we asked, an empty store would be made
    with closing(Store(staged.database, "", clock=clock)) as store, store.write() as tx:
        resettled = resettle(tx, actor.name, offer.made_at, withdrawn_in(home.database))
        halt = _still_halted(tx, actor, halt_in(home.database))
        others = (*layout.FILES, *layout.FOLDERS) if offer.is_whole else tuple(_unknown_to(tx, home))
    # Or retention would at once remove from an old backup the very history that was wanted.
    Ledger.begun(min(offer.made_at, tx.now), tx.now).write(staged)
    names = (*layout.OF_THE_STORE, *others)
    kept = layout.replaced(home) / f"{tx.now:%Y%m%d-%H%M%S}-{short(new_id())}"
    for each in staged.root.iterdir():
        sync(each)
    swap(home, staged.root, names, kept)
    home.create()
    return Restored(offer, resettled, kept if _holds_something(kept) else None, halt)


def _still_halted(tx: Transaction, actor: Actor, since: Halt | None) -> Halt | None:
    if since and not tx.halts.current():
        tx.halts.begin(since)
        tx.audit.add([Change.by(actor, "halted", tx.now, reason=since.reason)])
    return tx.halts.current()


def _unknown_to(tx: Transaction, home: Home) -> Iterator[str]:
    """The notes and runs' files that only the old store accounts for. They go with it, or retention would have them."""
    for place in ("notes", *(f"runs/{shelf}" for shelf in shelves.SHELVES)):
        found = list(filter(is_id, shelves.names_in(home.root / place)))
        if found and (home.root / place).stat().st_dev == home.root.stat().st_dev:  # no rename leaves its disk
            for start in range(0, len(found), _PAGE):
                ids = found[start : start + _PAGE]
                known = tx.leftovers.known_tasks(ids) if place == "notes" else {run.id for run in tx.history.named(ids)}
                yield from (f"{place}/{each}" for each in ids if each not in known)


def _holds_something(kept: Path) -> bool:
    if any(not each.is_dir() or any(each.iterdir()) for each in kept.iterdir()):
        return True
    shelves.remove(kept)
    return False
