"""Has a model make a draft task from one description in plain words, with nobody there to answer questions."""

from remit.chat.conversation import Conversation
from remit.control.model_tools.results import Changed
from remit.control.queries import inspect
from remit.control.session import Session
from remit.model.access.actor import Scope
from remit.model.errors import BadInput, RemitError
from remit.model.task import Task

_TOOLS = ("schedule_preview", "schedule_create")
_RULES = (
    "\n- Here you can only make one new draft, with schedule_create, and cannot list or change tasks."
    "\n- If something that you need is missing from the description, ask for it in one sentence."
)
_ZONE_RULE = (
    "\n- The person is in {0}, whatever zone this machine has. Give `timezone` as {0}, unless they name another."
)
_QUOTED_CHARS = 1_000


def draft_from_description(session: Session, text: str, timezone: str | None = None) -> Task:
    """Create the draft that `text` describes. This waits for the model, so call it on a thread.

    `timezone` is the author's, if that may differ from this machine's. If the model asks a question instead, that is
    raised as `BadInput` with the code `model-asks`.
    """
    session.require(Scope.WRITE)
    last_reply, last_error = "", None
    rules = _RULES + (_ZONE_RULE.format(timezone) if timezone else "")
    for event in Conversation(session, tool_names=_TOOLS, extra_rules=rules).take_turn(text):
        if isinstance(event, str):
            last_reply = event
        elif isinstance(event.result, Changed):
            return inspect.get_task_to_change(session, event.result.task.id, None)
        elif isinstance(event.result, RemitError):
            last_error = event.result
    no_draft = f"The model made no draft, and says: {' '.join(last_reply.split())[:_QUOTED_CHARS]}"
    if last_error:
        raise BadInput(f"{last_error.message} {no_draft}", code=last_error.code)
    raise BadInput(no_draft, code="model-asks")
