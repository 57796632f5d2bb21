"""Writes the prompts that continue a conversation: an owner's reply, and a recap for an agent with a new session."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from remit.engines import system_prompt
from remit.engines.earlier_work import describe_replied_work
from remit.engines.port import AttemptContext, ConversationPart
from remit.engines.quoting import fence, quote_comment
from remit.model.outcome_advice import describe_outcome
from remit.model.request import Request

_LABELS = {
    "prompt": "Remit said",
    "note": "Remit's note",
    "message": "You said",
    "tool_call": "You called",
    "tool_result": "The result of",
    "tool_error": "The error from",
}


class FirstPrompt(NamedTuple):
    """The prompt that opens an agent's session."""

    sent: str
    recorded: str
    """What the transcript gets, which leaves out any recap of other transcripts, or of itself."""

    def after(self, instructions: str) -> "FirstPrompt":
        """Return the prompt with standing instructions before it."""
        return FirstPrompt(*(f"{instructions}\n\n---\n{text}" for text in self))


def build_first_prompt(task: str, request: Request, context: AttemptContext) -> FirstPrompt:
    """Write the first prompt for an agent that can be given earlier messages only as text.

    Here and below, `task` is the task's own prompt.
    """
    text = build_latest_prompt(task, request, context)
    return build_prompt_with_recap(task, text, request, context) if request.reply else FirstPrompt(text, text)


def build_prompt_with_recap(
    task: str, text: str, request: Request, context: AttemptContext, *, with_own: bool = False
) -> FirstPrompt:
    """Put the task and its conversation so far before `text`. Only the owner's words are outside a fence."""
    parts = _describe_parts(context.read_conversation(with_own=with_own))
    return FirstPrompt(
        "\n\n".join([system_prompt.build_task(task, request, context.input), *parts, f"---\n{text}"]), text
    )


def build_latest_prompt(task: str, request: Request, context: AttemptContext) -> str:
    """Write what this run asks of the agent: its task, or else its owner's reply."""
    if not (reply := request.reply):
        return system_prompt.build_prompt(task, request, context.input)
    outcome = reply.earlier[-1].outcome
    ending = [fence("Remit's account of why your last run did not succeed", describe_outcome(outcome))]
    return "\n\n".join(
        [
            quote_reply(reply.text, reply.commenter),
            *(ending if outcome.reason else []),
            *filter(None, [" ".join(describe_replied_work(reply, request, context))]),
            system_prompt.build_closing(request),
        ]
    )


def quote_reply(text: str, commenter: str | None) -> str:
    if commenter:
        return quote_comment(commenter, text)
    return f"The task's owner has read your result, and replies:\n\n{text}"


def _describe_parts(parts: Sequence[ConversationPart]) -> Iterator[str]:
    for part in parts:
        if part.reply:
            yield quote_reply(part.reply, part.commenter)
        steps = (f"[{_LABELS[entry.kind]} {entry.tool or ''}".rstrip() + f"]\n{entry.text}" for entry in part.entries)
        if record := "\n\n".join(steps):
            yield fence("You have worked on that already, and this is the record of what you did", record)
