"""backup, restore, recovery-key."""

import codecs
import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.hidden_input import ask_hidden
from remit.cli.options import Json, Yes
from remit.cli.render import words
from remit.cli.render.restoring import print_resettled, warn_of_what_is_lost, warn_of_what_is_undone
from remit.cli.signals import on_stop_signal
from remit.cli.terminal import Terminal
from remit.control.halt import in_words
from remit.home import Home, account_name
from remit.model.access.actor import Actor
from remit.model.advice import Command, next_step, step_then
from remit.model.errors import BadInput, Refused
from remit.model.secrets.recovery_key import RecoveryKey
from remit.model.text.formats import rfc3339
from remit.model.wording import counted
from remit.operations.backups import create as backing_up
from remit.operations.backups import recovery_keys
from remit.operations.backups import restore as restoring
from remit.operations.open_store import VARIABLE, database_url
from remit.runfiles.disk_space import format_bytes

_KEY_VARIABLE = "REMIT_RECOVERY_KEY"
_KEY_FILE_BYTES = 64 * 1024
_KEY_FILE = f"A file with the recovery key, or - for standard input. {_KEY_VARIABLE} works too."
_REVIVE = "Bring back tasks and secrets as they were, even if deleted, paused or narrowed since. It starts halted."


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write, a .tar.gz.", readable=False)],
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Its secrets open only with the recovery key. Its tasks, transcripts and notes are not encrypted."""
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
        about |= {"files": made.packed.files, "left_out": made.packed.left_out, "keys": made.has_keys}
        out.document(about | {"recovery_key_shown": made.is_key_shown})
    else:
        size = f"{counted(made.packed.files, 'file')}, {format_bytes(made.bytes)}"
        out.tell(f"{'Replaced' if replaces else 'Wrote'} {path}: {size}.")
    if made.is_key_shown:
        return
    if out.can_ask and not as_json and not recovery_keys.is_in_a_run():
        _print_key(out, recovery_keys.show(session))
    else:  # what is printed here goes to a log, a mail or a transcript
        Terminal(as_json, stderr=True).warn(recovery_keys.NOT_SHOWN)


def recovery_key(
    new: Annotated[bool, typer.Option("--new", help="Replace it, for the backups that are made from now on.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Keep it away from this machine and from the backups, such as in a password manager."""
    out, key = Terminal(as_json), recovery_keys.show(open_session(), new=new)
    if as_json:
        out.document({"recovery_key": key.text})
    elif sys.stdout.isatty():
        _print_key(out, key)
    else:
        print(key.text)
    if new:
        Terminal(as_json, stderr=True).warn("Earlier backups still open with the earlier key, and not with this one.")


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `remit backup` made.", readable=False)],
    recovery_key_file: Annotated[str | None, typer.Option(metavar="FILE", help=_KEY_FILE)] = None,
    revive: Annotated[bool, typer.Option("--revive", help=_REVIVE)] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Stop Remit first. What the backup replaces is kept, and nothing that may have run since is run again."""
    actor, home, out = _actor(), Home.locate(), Terminal(as_json)

    def agree(offer: restoring.Offer) -> bool:
        for warning in offer.warnings:
            out.warn(warning)
        if offer.is_locked:
            out.warn(f"Its secrets need the recovery key. To give it: --recovery-key-file FILE, or {_KEY_VARIABLE}.")
        what = (
            "the store, config, keys, notes and runs' files"
            if offer.is_whole
            else "the store, and the notes and runs' files that the backup knows nothing of,"
        )
        return yes or out.confirm(f"The backup is sound: {_named(offer)}. It replaces {what} in {home.root}. Go on?")

    typed, ask = _given_key(recovery_key_file), _ask_for_key if out.can_ask and not yes else None
    with on_stop_signal(_interrupt):
        path = Path(os.path.expanduser(file))
        done = restoring.restore(home, actor, path, agree, recovery_key=typed, ask_for_key=ask, revive=revive)
    resettled, kept = done.resettled, str(done.kept) if done.kept else None
    if as_json:
        out.document(
            {
                "made_at": rfc3339(done.offer.made_at),
                "tasks": done.offer.tasks,
                "kept": kept,
                "halted": bool(done.halt),
                "warnings": list(done.offer.warnings),
                "lost": asdict(done.lost),
            }
            | asdict(resettled)
        )
    else:
        out.tell(f"Restored {_named(done.offer)}.")
        print_resettled(out, resettled)
        out.fields([("Replaced", kept and f"What was here is in {kept} until you remove it.")])
    if done.is_config_changed:
        out.warn(f"config.toml has changed since the backup. Compare it with the one that it replaced, in {kept}.")
    warn_of_what_is_lost(out, done.lost)
    warn_of_what_is_undone(out, resettled)
    if done.halt:
        out.warn(in_words(done.halt))


def _print_key(out: Terminal, key: RecoveryKey) -> None:
    out.heading("Your recovery key")
    out.say((f"  {key.text}", "bold cyan"))
    out.say()
    out.warn(
        "Keep it away from this machine and from the backups, such as in a password manager. If "
        "this home is lost, only this key brings back the secrets in its backups. "
        + next_step("To see it again", Command("recovery-key"))
    )


def _given_key(file: str | None) -> str | None:
    """The file's name is never shown, since it may be the key itself, typed in the wrong place."""
    if file is None:
        return os.environ.get(_KEY_VARIABLE, "")[:_KEY_FILE_BYTES].strip() or None
    if file == "-" and sys.stdin.isatty():
        return _ask_for_key() or None
    try:
        with open(0 if file == "-" else os.path.expanduser(file), "rb", closefd=file != "-") as source:
            content = source.read(_KEY_FILE_BYTES)
    except OSError as error:
        raise BadInput(f"The file that --recovery-key-file names cannot be read: {error.strerror}.") from None
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_wide else "utf-8", errors="replace")


def _ask_for_key() -> str:
    question = "The backup's recovery key (or Enter, to go on without its secrets): "
    return ask_hidden(question, many_lines=True).decode(errors="replace").strip()


def _actor() -> Actor:
    """The store is opened only if it must vouch for a token, as it may be the reason for the restore."""
    if database_url():
        raise Refused(
            (
                f"{VARIABLE} is set, and this restores a SQLite home. For that, unset it. "
                + step_then(
                    "For PostgreSQL, load your dump into an empty database with pg_restore, and then",
                    Command("resettle"),
                )
            ),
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
