"""A draft from one description, with nobody there to answer a question."""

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
_QUOTED_CHARS = 1_000


def draft_from(session: Session, text: str) -> Task:
    """It waits for the model, so call it from a thread. A question comes as an error with the code `model-asks`."""
    session.require(Scope.WRITE)
    said, fault = "", None
    for event in Conversation(session, only=_TOOLS, further_rules=_RULES).turn(text):
        if isinstance(event, str):
            said = event
        elif isinstance(event.result, Changed):
            return inspect.task_to_change(session, event.result.task.id, None)
        elif isinstance(event.result, RemitError):
            fault = event.result
    asked = f"The model made no draft, and says: {' '.join(said.split())[:_QUOTED_CHARS]}"
    if fault:
        raise BadInput(f"{fault.message} {asked}", code=fault.code)
    raise BadInput(asked, code="model-asks")
