"""inbox, dismiss."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.guidance import warn_if_halted
from remit.cli.options import Json, Limit, Yes
from remit.cli.render import words
from remit.cli.render.runs import print_message
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control import inbox as notices
from remit.model.advice import Command
from remit.model.errors import BadInput
from remit.model.ids import short
from remit.model.notices import STAY_UNTIL_DECIDED, NoticeKind
from remit.model.text.safe_text import printable
from remit.model.wording import counted


def inbox(
    dismissed_too: Annotated[bool, typer.Option("--all", help="Dismissed notices too.")] = False,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Newest first. Reading a notice does not clear it."""
    session, out = open_session(), Terminal(as_json)
    found = notices.notices(session, limit, dismissed_too=dismissed_too)
    warn_if_halted(out, session)
    if as_json:
        out.document([documents.notice(each) for each in found])
        return
    for each in found:
        when = f"  {words.local(each.created_at)}  notice {short(each.id)}"
        out.say(words.coloured(each.kind), " ", (each.task, "bold"), (when, "dim"))
        if each.kind is NoticeKind.RESULT:
            out.quote(printable(each.message))
            out.suggest("The receipt", Command("receipt", short(each.run_id or each.task)))
        else:
            print_message(out, each.message)
        out.say()
    if not found:
        out.say("Nothing needs you.")
    elif any(each.kind not in STAY_UNTIL_DECIDED and not each.dismissed_at for each in found):
        out.suggest("To clear the notices", Command("dismiss", options="--all"))


def dismiss(
    ids: Annotated[list[str] | None, typer.Argument(help="Notices' ids, or their starts.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every notice.")] = False,
    yes: Yes = False,
    as_json: Json = False,
) -> None:
    if bool(ids) == everything:
        raise BadInput("Name the notices to dismiss, or pass --all.")
    out, dismissed = Terminal(as_json), notices.dismiss(open_session(), ids or None)
    if as_json:
        out.document({"dismissed": dismissed})
    else:
        out.say(f"Dismissed {counted(len(dismissed), 'notice')}.")
