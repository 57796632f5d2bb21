"""Writes the prompts that continue a conversation: an owner's reply, and a recap for an agent with a new session."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from remit.engines import system_prompt
from remit.engines.earlier_work import describe_replied_work
from remit.engines.port import AttemptContext, ConversationPart
from remit.engines.quoting import fence
from remit.model.definition import AgentWork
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
    """What an attempt begins by saying to its agent."""

    recap: str
    """The task and the conversation so far, for a reply. It is empty otherwise, and stays out of the transcript."""
    text: str


def build_first_prompt(request: Request, context: AttemptContext) -> FirstPrompt:
    """Write the first prompt for an agent that can be given earlier messages only as text."""
    recap = write_recap(request, context, context.read_conversation()) if request.reply else ""
    return FirstPrompt(recap, build_latest_prompt(request, context))


def build_latest_prompt(request: Request, context: AttemptContext) -> str:
    """Write what this run asks of the agent: its task, or else its owner's reply."""
    if not (reply := request.reply):
        return system_prompt.build_prompt(_get_task_prompt(request), request, context.input)
    outcome = reply.earlier[-1].outcome
    ending = [fence("Remit's account of why your last run did not succeed", describe_outcome(outcome))]
    return "\n\n".join(
        [
            quote_reply(reply.text),
            *(ending if outcome.reason else []),
            *filter(None, [" ".join(describe_replied_work(reply, request, context))]),
            system_prompt.build_closing(request),
        ]
    )


def build_opening(request: Request, context: AttemptContext) -> str:
    """Write the task and its input again, as the message with which an earlier conversation began."""
    return system_prompt.build_task(_get_task_prompt(request), request, context.input)


def quote_reply(text: str) -> str:
    return f"The task's owner has read your result, and replies:\n\n{text}"


def write_recap(request: Request, context: AttemptContext, parts: Sequence[ConversationPart]) -> str:
    """Write the task and these parts of its conversation as one text. Only the owner's words are outside a fence."""
    return "\n\n".join([build_opening(request, context), *_describe_parts(parts), "---\n"])


def _describe_parts(parts: Sequence[ConversationPart]) -> Iterator[str]:
    for part in parts:
        if part.reply:
            yield quote_reply(part.reply)
        steps = (f"[{_LABELS[entry.kind]} {entry.tool or ''}".rstrip() + f"]\n{entry.text}" for entry in part.entries)
        if record := "\n\n".join(steps):
            yield fence("You have worked on that already, and this is the record of what you did", record)


def _get_task_prompt(request: Request) -> str:
    assert isinstance(request.definition.work, AgentWork)
    return request.definition.work.prompt
