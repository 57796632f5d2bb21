"""backup, restore."""

import os
from pathlib import Path
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Yes
from remit.cli.render import words
from remit.cli.render.restoring import print_resettled, warn_of_what_is_undone
from remit.cli.signals import on_stop_signal
from remit.cli.terminal import Terminal
from remit.control import backup as backing_up
from remit.control import restore as restoring
from remit.control.database_url import VARIABLE, database_url
from remit.control.halt import in_words
from remit.home import Home, account_name
from remit.model.actor import Actor
from remit.model.errors import Refused
from remit.model.instants import rfc3339
from remit.model.wording import counted
from remit.runfiles.room import amount


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write, a .tar.gz.", readable=False)],
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """It holds the config, the notes and the key to your secrets too, so keep it as safe as they are."""
    session, out = open_session(), Terminal(as_json)
    path = backing_up.place_for(session, file)
    if (replaces := path.exists()) and not yes and out.can_ask:
        out.require_yes(f"{path} is already there. Replace it?", "No backup was written.")
        yes = True
    with on_stop_signal(_interrupt):
        made = backing_up.back_up(session, path, replace=yes)
    for warning in made.packed.warnings:
        out.warn(warning)
    if more := made.packed.left_out - len(made.packed.warnings):
        out.warn(f"{more:,} more were left out.")
    if as_json:
        about = {"file": str(path), "bytes": made.bytes, "made_at": rfc3339(made.made_at), "replaced": replaces}
        out.document(about | {"files": made.packed.files, "left_out": made.packed.left_out, "keys": made.has_keys})
        return
    out.tell(
        f"{'Replaced' if replaces else 'Wrote'} {path}: {counted(made.packed.files, 'file')}, {amount(made.bytes)}."
    )
    if made.has_keys:
        out.warn("It holds your secrets and the key to them, and is not encrypted. Keep it as safe as they are.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `remit backup` made.", readable=False)],
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Stop Remit first. What the backup replaces is kept, and nothing that may have run since is run again."""
    actor, home, out = _actor(), Home.locate(), Terminal(as_json)

    def agree(offer: restoring.Offer) -> bool:
        for warning in offer.warnings:
            out.warn(warning)
        what = (
            "the store, config, keys, notes and runs' files"
            if offer.is_whole
            else "the store, and the notes and runs' files that the backup knows nothing of,"
        )
        return yes or out.confirm(f"The backup is sound: {_named(offer)}. It replaces {what} in {home.root}. Go on?")

    with on_stop_signal(_interrupt):
        done = restoring.restore(home, actor, Path(os.path.expanduser(file)), agree)
    resettled, kept = done.resettled, str(done.kept) if done.kept else None
    if as_json:
        out.document(
            {
                "made_at": rfc3339(done.offer.made_at),
                "tasks": done.offer.tasks,
                "kept": kept,
                "halted": bool(done.halt),
                "warnings": list(done.offer.warnings),
            }
            | vars(resettled)
        )
    else:
        out.tell(f"Restored {_named(done.offer)}.")
        print_resettled(out, resettled)
        out.fields([("Replaced", kept and f"What was here is in {kept} until you remove it.")])
    warn_of_what_is_undone(out, resettled)
    if done.halt:
        out.warn(in_words(done.halt))


def _actor() -> Actor:
    """The store is opened only if it must vouch for a token, as it may be the reason for the restore."""
    if database_url():
        raise Refused(
            f"{VARIABLE} is set, and this restores a SQLite home. For that, unset it. For PostgreSQL, load your dump "
            "into an empty database with pg_restore, and then: remit resettle",
            code="shared-store",
        )
    if not os.environ.get("REMIT_TOKEN"):
        return Actor(account_name(), "")
    session = open_session()
    session.store.close()
    return session.actor


def _named(offer: restoring.Offer) -> str:
    return f"{counted(offer.tasks, 'task')} as of {words.local(offer.made_at)}"


def _interrupt() -> None:
    """So that what was half written is cleared away."""
    raise KeyboardInterrupt
