"""`remit chat`, a conversation in which a model manages tasks and the person reviews its changes."""

import io
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Annotated

import typer

from remit.app import open_session
from remit.chat.conversation import MESSAGE_CHARS, Conversation, ToolUse
from remit.cli.guidance import suggest_next_steps, warn_if_nothing_starts
from remit.cli.proposals import review_and_allow
from remit.cli.render.review import print_review
from remit.cli.render.runs import print_message
from remit.cli.reviewing import review_and_approve
from remit.cli.terminal import Terminal
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.control.authenticate import refresh_session
from remit.control.model_tools.results import Changed
from remit.control.model_tools.table import SCOPES, TOOLS
from remit.control.session import Session
from remit.engines.library_logs import silence_libraries
from remit.model.access.actor import Scope, parse_scopes
from remit.model.agents import EXAMPLE_MODEL
from remit.model.errors import BadInput, RemitError
from remit.model.task import State
from remit.model.text.safe_text import make_printable


def chat(
    message: Annotated[list[str] | None, typer.Argument(metavar="[MESSAGE]", help="What to begin with.")] = None,
    model: Annotated[str | None, typer.Option(metavar="PROVIDER:NAME", help="The config's by default.")] = None,
    scope: Annotated[
        list[str] | None,
        typer.Option(metavar="S", help="run.read lets the model read prompts and results. Others narrow its tools."),
    ] = None,
) -> None:
    """Each line is a message, until the input ends or you type `exit`. Remit asks you before any task is changed."""
    session, out = open_session(), Terminal(False)
    scopes = parse_scopes(scope) if scope else None
    if scopes == frozenset([Scope.RUN_READ]):
        scopes = SCOPES
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")
    with silence_libraries():
        run_conversation(out, session, " ".join(message or ()), model, scopes)


def run_conversation(
    out: Terminal, session: Session, first_message: str, model: str | None, scopes: Collection[Scope] | None = None
) -> None:
    """Hold the conversation until the input ends. At a terminal, an error ends only its own turn."""
    if not (model or session.config.agent.model):
        raise BadInput(f"Name a model, as in --model {EXAMPLE_MODEL}, or as `model` under [agent].")
    conversation = Conversation(session, model, confirm=lambda question: _confirm(out, question), scopes=scopes)
    if out.can_ask:
        with suppress(ImportError):
            import readline  # noqa: F401  (importing it gives `input` editing and history)
        if not first_message:
            out.print_paragraph("Say what is to run and when, or what is to change. To leave, type exit.", "dim")
    for text in _read_messages(out, first_message):
        try:
            _take_turn(out, session, conversation, text)
        except RemitError as error:
            if not out.can_ask:
                raise
            out.print_paragraph(error.message, "red")


def _read_messages(out: Terminal, first_message: str) -> Iterator[str]:
    """Yield the person's messages, until the input ends or they type `exit` or `quit`."""
    line: str | None = first_message
    while line is not None and line.strip().lower() not in ("exit", "quit"):
        if line.strip():
            yield line.strip()
        line = _read_line(out, "> ")


def _read_line(out: Terminal, prompt: str) -> str | None:
    """Read a line of input, or return None at its end."""
    if not out.can_ask:
        line = sys.stdin.readline(MESSAGE_CHARS + 3) if sys.stdin else ""
        if len(line.rstrip("\r\n")) > MESSAGE_CHARS:
            raise BadInput(f"A line is at most {MESSAGE_CHARS:,} characters.")
        return line or None
    try:
        return input(prompt)
    except EOFError:
        out.print_line()
        return None


def _confirm(out: Terminal, question: str) -> bool:
    print_message(out, question)
    if not out.can_ask:
        print("Go ahead? [y/N]", flush=True)
    return (_read_line(out, "Go ahead? [y/N]: ") or "").strip().lower().rstrip(".!") in ("y", "yes")


def _take_turn(out: Terminal, session: Session, conversation: Conversation, text: str) -> None:
    """Send one message, print the model's replies, and then review the drafts and proposals that it made."""
    to_review: dict[str, Changed] = {}
    try:
        for event in conversation.take_turn(text):
            if isinstance(event, str):
                out.print_quote(make_printable(event))
            elif changed := _report_tool_use(out, event):
                to_review[changed.proposal_id or changed.task.id] = changed
            elif isinstance(result := event.result, Changed) and result.task.state == State.DELETED:
                to_review = {key: change for key, change in to_review.items() if change.task.id != result.task.id}
    except RemitError:
        # What was made before the model failed is still to be reviewed.
        _review_changes(out, refresh_session(session), to_review)
        raise
    _review_changes(out, refresh_session(session), to_review)
    sys.stdout.flush()


def _report_tool_use(out: Terminal, tool_use: ToolUse) -> Changed | None:
    """Print what came of a tool call that changes something, whatever the model says about it.

    Returns the change if it is a draft or a proposal that is still to be reviewed.
    """
    if isinstance(tool_use.result, RemitError) and tool_use.tool in TOOLS and not TOOLS[tool_use.tool].is_read_only:
        out.print_warning("Not done: " + tool_use.result.message)
    if not isinstance(changed := tool_use.result, Changed):
        return None
    out.print_paragraph(changed.message, "bold")
    is_a_draft = tool_use.tool == "schedule_create" and changed.task.state == State.DRAFT
    return changed if is_a_draft or changed.proposal_id else None


def _review_changes(out: Terminal, session: Session, changes: dict[str, Changed]) -> None:
    """Take the person through a turn's drafts and proposals. They decide in their own name, not the model's."""
    can_approve = out.can_ask and session.actor.has_scope(Scope.APPROVE)
    for changed in changes.values() if session.actor.has_scope(Scope.READ) else ():
        out.print_line()
        if not changed.proposal_id:
            _review_draft(out, session, changed, can_approve=can_approve)
        elif can_approve:
            review_and_allow(out, session, changed.proposal_id, yes=False)


def _review_draft(out: Terminal, session: Session, changed: Changed, *, can_approve: bool) -> None:
    offered = make_offers(session, [changed.task.id], GrantTerms(), changed.task.revision)
    if can_approve:
        approved = review_and_approve(
            out, session, offered, enable=offered[0].task.definition.starts_by_itself, yes=False
        )
        warn_if_nothing_starts(out, session, approved)
    else:
        print_review(out, next(build_reviews(session, offered)))
        approved = []
    suggest_next_steps(out, approved[0] if approved else offered[0].task)
