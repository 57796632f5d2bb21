"""chat."""

import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import typer

from remit.app import open_session
from remit.chat.conversation import MESSAGE_CHARS, Conversation, ToolUse
from remit.cli.guidance import suggest_next, warn_if_unserved
from remit.cli.proposals import review_and_allow
from remit.cli.render.review import print_review
from remit.cli.render.runs import print_message
from remit.cli.reviewing import review_and_approve
from remit.cli.terminal import Terminal
from remit.control.approval.approve import Terms, offers
from remit.control.approval.review import reviews
from remit.control.authenticate import renewed
from remit.control.model_tools.results import Changed
from remit.control.model_tools.table import TOOLS
from remit.control.session import Session
from remit.engines.library_logs import silence_libraries
from remit.model.access.actor import Scope
from remit.model.agents import EXAMPLE_MODEL
from remit.model.errors import BadInput, RemitError
from remit.model.task import State
from remit.model.text.safe_text import printable


def chat(
    message: Annotated[list[str] | None, typer.Argument(metavar="[MESSAGE]", help="What to begin with.")] = None,
    model: Annotated[str | None, typer.Option(metavar="PROVIDER:NAME", help="The config's by default.")] = None,
) -> None:
    """Each line is a message, until the input ends or you type `exit`. Remit asks you before any task is changed."""
    session, out = open_session(), Terminal(False)
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")
    with silence_libraries():
        talk(out, session, " ".join(message or ()), model)


def talk(out: Terminal, session: Session, first: str, model: str | None) -> None:
    if not (model or session.config.agent.model):
        raise BadInput(f"Name a model, as in --model {EXAMPLE_MODEL}, or as `model` under [agent].")
    conversation = Conversation(session, model, confirm=lambda question: _confirm(out, question))
    if out.can_ask:
        with suppress(ImportError):
            import readline  # noqa: F401  (importing it gives `input` editing and history)
        if not first:
            out.tell("Say what is to run and when, or what is to change. To leave, type exit.", "dim")
    for text in _messages(out, first):
        try:
            _take_turn(out, session, conversation, text)
        except RemitError as error:
            if not out.can_ask:
                raise
            out.tell(error.message, "red")


def _messages(out: Terminal, first: str) -> Iterator[str]:
    line: str | None = first
    while line is not None and line.strip().lower() not in ("exit", "quit"):
        if line.strip():
            yield line.strip()
        line = _read(out, "> ")


def _read(out: Terminal, prompt: str) -> str | None:
    """None at the end of the input."""
    if not out.can_ask:
        line = sys.stdin.readline(MESSAGE_CHARS + 3) if sys.stdin else ""
        if len(line.rstrip("\r\n")) > MESSAGE_CHARS:
            raise BadInput(f"A line is at most {MESSAGE_CHARS:,} characters.")
        return line or None
    try:
        return input(prompt)
    except EOFError:
        out.say()
        return None


def _confirm(out: Terminal, question: str) -> bool:
    print_message(out, question)
    if not out.can_ask:
        print("Go ahead? [y/N]", flush=True)
    return (_read(out, "Go ahead? [y/N]: ") or "").strip().lower().rstrip(".!") in ("y", "yes")


def _take_turn(out: Terminal, session: Session, conversation: Conversation, text: str) -> None:
    to_review: dict[str, Changed] = {}
    try:
        for event in conversation.take_turn(text):
            if isinstance(event, str):
                out.quote(printable(event))
            elif changed := _report(out, event):
                to_review[changed.proposal_id or changed.task.id] = changed
            elif isinstance(result := event.result, Changed) and result.task.state == State.DELETED:
                to_review = {key: each for key, each in to_review.items() if each.task.id != result.task.id}
    except RemitError:
        # What was made before the model failed is still to be reviewed.
        _review_all(out, renewed(session), to_review)
        raise
    _review_all(out, renewed(session), to_review)
    sys.stdout.flush()


def _report(out: Terminal, used: ToolUse) -> Changed | None:
    """Remit says what came of a change, whatever the model makes of it. Gives one that is left to review."""
    if isinstance(used.result, RemitError) and used.tool in TOOLS and not TOOLS[used.tool].is_read_only:
        out.warn("Not done: " + used.result.message)
    if not isinstance(changed := used.result, Changed):
        return None
    out.tell(changed.message, "bold")
    is_a_draft = used.tool == "schedule_create" and changed.task.state == State.DRAFT
    return changed if is_a_draft or changed.proposal_id else None


def _review_all(out: Terminal, session: Session, changes: dict[str, Changed]) -> None:
    """These are the person's own acts, under their own name."""
    can_approve = out.can_ask and session.actor.holds(Scope.APPROVE)
    for changed in changes.values() if session.actor.holds(Scope.READ) else ():
        out.say()
        if not changed.proposal_id:
            _review_draft(out, session, changed, can_approve=can_approve)
        elif can_approve:
            review_and_allow(out, session, changed.proposal_id, yes=False)


def _review_draft(out: Terminal, session: Session, changed: Changed, *, can_approve: bool) -> None:
    offered = offers(session, [changed.task.id], Terms(), changed.task.revision)
    if can_approve:
        approved = review_and_approve(
            out, session, offered, enable=bool(offered[0].task.definition.schedule), yes=False
        )
        warn_if_unserved(out, session, approved)
    else:
        print_review(out, next(reviews(session, offered)))
        approved = []
    suggest_next(out, approved[0] if approved else offered[0].task)
