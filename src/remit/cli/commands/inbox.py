"""`remit inbox` and `dismiss`, which list notices and clear them."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.guidance import warn_if_halted
from remit.cli.options import Json, Limit, Yes
from remit.cli.render.formatting import colour_word, format_local_time
from remit.cli.render.runs import print_message
from remit.cli.terminal import Terminal
from remit.control import dashboard, documents
from remit.control import inbox as notices
from remit.model.advice import Command
from remit.model.errors import BadInput
from remit.model.ids import shorten_id
from remit.model.messages.wording import format_count
from remit.model.notices import UNDISMISSABLE_KINDS, NoticeKind
from remit.model.text.safe_text import make_printable


def inbox(
    dismissed_too: Annotated[bool, typer.Option("--all", help="Dismissed notices too.")] = False,
    limit: Limit = 50,
    as_json: Json = False,
) -> None:
    """Newest first. Reading a notice does not clear it."""
    session, out = open_session(), Terminal(as_json)
    listed = notices.list_notices(session, limit, dismissed_too=dismissed_too)
    warn_if_halted(out, session)
    if as_json:
        out.print_json([documents.notice(notice) for notice in listed])
        return
    settlements = dashboard.describe_settlements(session, listed)
    for notice in listed:
        when = f"  {format_local_time(notice.created_at)}  notice {shorten_id(notice.id)}"
        out.print_line(colour_word(notice.kind), " ", (notice.task, "bold"), (when, "dim"))
        if notice.kind is NoticeKind.RESULT:
            out.print_quote(make_printable(notice.message))
            out.print_suggestion("The receipt", Command("receipt", shorten_id(notice.run_id or notice.task)))
        else:
            print_message(out, notice.message)
        if notice.id in settlements:
            settlement, _, answer = make_printable(settlements[notice.id]).partition("\n")
            out.print_line((settlement, "bold"))
            if answer:
                out.print_quote(answer)
        out.print_line()
    if not listed:
        out.print_line("Nothing needs you.")
    elif any(notice.kind not in UNDISMISSABLE_KINDS and not notice.dismissed_at for notice in listed):
        out.print_suggestion("To clear the notices", Command("dismiss", options="--all"))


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
        out.print_json({"dismissed": dismissed})
    else:
        out.print_line(f"Dismissed {format_count(len(dismissed), 'notice')}.")
