"""`remit backup`, `restore` and `recovery-key`, which save a home and put it back."""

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
from remit.cli.render.formatting import format_local_time
from remit.cli.render.restoring import print_resettled, warn_of_lost_secrets, warn_of_reverted_changes
from remit.cli.signals import on_stop_signal
from remit.cli.terminal import Terminal
from remit.control.halt import describe_halt_with_advice
from remit.home import Home, account_name
from remit.model.access.actor import Actor
from remit.model.advice import Command, next_step, step_then
from remit.model.errors import BadInput, Refused
from remit.model.messages.wording import format_count
from remit.model.secrets.recovery_key import RecoveryKey
from remit.model.text.formats import format_rfc3339
from remit.operations.backups import create as backing_up
from remit.operations.backups import recovery_keys
from remit.operations.backups import restore as restoring
from remit.operations.open_store import URL_VARIABLE, read_database_url
from remit.runfiles.disk_space import format_bytes

_KEY_VARIABLE = "REMIT_RECOVERY_KEY"
_MAX_KEY_FILE_BYTES = 64 * 1024
_KEY_FILE_HELP = f"A file with the recovery key, or - for standard input. {_KEY_VARIABLE} works too."
_REVIVE_HELP = "Bring back tasks and secrets as they were, even if deleted, paused or narrowed since. It starts halted."


def backup(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write, a .tar.gz.", readable=False)],
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Its secrets open only with the recovery key. Its tasks, transcripts and notes are not encrypted."""
    session, out = open_session(), Terminal(as_json)
    path = backing_up.resolve_backup_path(session, file)
    if (replaces := path.exists()) and not yes and out.can_ask:
        out.require_yes(f"{path} is already there. Replace it?", "No backup was written.")
        yes = True
    with on_stop_signal(_raise_interrupt):
        result = backing_up.back_up(session, path, replace=yes)
    for warning in result.summary.warnings:
        out.print_warning(warning)
    if more := result.summary.left_out - len(result.summary.warnings):
        out.print_warning(f"{more:,} more were left out.")
    if as_json:
        document = {
            "file": str(path),
            "bytes": result.bytes,
            "made_at": format_rfc3339(result.made_at),
            "replaced": replaces,
        }
        document |= {"files": result.summary.files, "left_out": result.summary.left_out, "keys": result.has_keys}
        out.print_json(document | {"recovery_key_shown": result.is_key_shown})
    else:
        size = f"{format_count(result.summary.files, 'file')}, {format_bytes(result.bytes)}"
        out.print_paragraph(f"{'Replaced' if replaces else 'Wrote'} {path}: {size}.")
    if result.is_key_shown:
        return
    if out.can_ask and not as_json and not recovery_keys.is_in_a_run():
        _print_key(out, recovery_keys.reveal_key(session))
    else:  # what is printed here goes to a log, a mail or a transcript
        Terminal(as_json, stderr=True).print_warning(recovery_keys.NOT_SHOWN)


def recovery_key(
    new: Annotated[bool, typer.Option("--new", help="Replace it, for the backups that are made from now on.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Keep it away from this machine and from the backups, such as in a password manager."""
    out, key = Terminal(as_json), recovery_keys.reveal_key(open_session(), new=new)
    if as_json:
        out.print_json({"recovery_key": key.text})
    elif sys.stdout.isatty():
        _print_key(out, key)
    else:
        print(key.text)
    if new:
        Terminal(as_json, stderr=True).print_warning(
            "Earlier backups still open with the earlier key, and not with this one."
        )


def restore(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `remit backup` made.", readable=False)],
    recovery_key_file: Annotated[str | None, typer.Option(metavar="FILE", help=_KEY_FILE_HELP)] = None,
    revive: Annotated[bool, typer.Option("--revive", help=_REVIVE_HELP)] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    """Stop Remit first. What the backup replaces is kept, and nothing that may have run since is run again."""
    actor, home, out = _identify_actor(), Home.locate(), Terminal(as_json)

    def confirm_restore(offer: restoring.RestorePreview) -> bool:
        for warning in offer.warnings:
            out.print_warning(warning)
        if offer.is_locked:
            out.print_warning(
                f"Its secrets need the recovery key. To give it: --recovery-key-file FILE, or {_KEY_VARIABLE}."
            )
        replaced = (
            "the store, config, keys, notes and runs' files"
            if offer.is_whole
            else "the store, and the notes and runs' files that the backup knows nothing of,"
        )
        return yes or out.confirm(
            f"The backup is sound: {_describe_backup(offer)}. It replaces {replaced} in {home.root}. Go on?"
        )

    given_key, ask = _read_given_key(recovery_key_file), _ask_for_key if out.can_ask and not yes else None
    with on_stop_signal(_raise_interrupt):
        path = Path(os.path.expanduser(file))
        restored = restoring.restore(
            home, actor, path, confirm_restore, recovery_key=given_key, ask_for_key=ask, revive=revive
        )
    resettled, kept = restored.reconciliation, str(restored.kept) if restored.kept else None
    if as_json:
        out.print_json(
            {
                "made_at": format_rfc3339(restored.preview.made_at),
                "tasks": restored.preview.tasks,
                "kept": kept,
                "halted": bool(restored.halt),
                "warnings": list(restored.preview.warnings),
                "lost": asdict(restored.lost),
            }
            | asdict(resettled)
        )
    else:
        out.print_paragraph(f"Restored {_describe_backup(restored.preview)}.")
        print_resettled(out, resettled)
        out.print_fields([("Replaced", kept and f"What was here is in {kept} until you remove it.")])
    if restored.is_config_changed:
        out.print_warning(
            f"config.toml has changed since the backup. Compare it with the one that it replaced, in {kept}."
        )
    warn_of_lost_secrets(out, restored.lost)
    warn_of_reverted_changes(out, resettled)
    if restored.halt:
        out.print_warning(describe_halt_with_advice(restored.halt))


def _print_key(out: Terminal, key: RecoveryKey) -> None:
    out.print_heading("Your recovery key")
    out.print_line((f"  {key.text}", "bold cyan"))
    out.print_line()
    out.print_warning(
        "Keep it away from this machine and from the backups, such as in a password manager. If "
        "this home is lost, only this key brings back the secrets in its backups. "
        + next_step("To see it again", Command("recovery-key"))
    )


def _read_given_key(file: str | None) -> str | None:
    """Read the recovery key from a file, from standard input for "-", or else from the environment.

    The file's name is never shown, since it may be the key itself, typed in the wrong place.
    """
    if file is None:
        return os.environ.get(_KEY_VARIABLE, "")[:_MAX_KEY_FILE_BYTES].strip() or None
    if file == "-" and sys.stdin.isatty():
        return _ask_for_key() or None
    try:
        with open(0 if file == "-" else os.path.expanduser(file), "rb", closefd=file != "-") as source:
            content = source.read(_MAX_KEY_FILE_BYTES)
    except OSError as error:
        raise BadInput(f"The file that --recovery-key-file names cannot be read: {error.strerror}.") from None
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return content.decode("utf-16" if is_utf16 else "utf-8", errors="replace")


def _ask_for_key() -> str:
    question = "The backup's recovery key (or Enter, to go on without its secrets): "
    return ask_hidden(question, many_lines=True).decode(errors="replace").strip()


def _identify_actor() -> Actor:
    """Return who is restoring, and refuse if the store is on PostgreSQL.

    The store is opened only to check a token, since damage to it may be the reason for the restore.
    """
    if read_database_url():
        problem = f"{URL_VARIABLE} is set, and this restores a SQLite home. For that, unset it. "
        resettle = step_then(
            "For PostgreSQL, load your dump into an empty database with pg_restore, and then", Command("resettle")
        )
        raise Refused(problem + resettle, code="shared-store")
    if not os.environ.get("REMIT_TOKEN"):
        return Actor(account_name(), "")
    session = open_session()
    session.store.close()
    return session.actor


def _describe_backup(offer: restoring.RestorePreview) -> str:
    return f"{format_count(offer.tasks, 'task')} as of {format_local_time(offer.made_at)}"


def _raise_interrupt() -> None:
    """Turn a stop signal into KeyboardInterrupt, so that half-written files are cleaned up."""
    raise KeyboardInterrupt
