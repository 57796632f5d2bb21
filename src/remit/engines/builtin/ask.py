"""The ask tool."""

from pydantic import Field

from remit.engines.builtin.arguments import Tool
from remit.engines.builtin.workbench import ToolError, Workbench
from remit.model.limits import QUESTION_CHARS, QUESTIONS


class Ask(Tool):
    """Put a question to the task's owner, and wait. The run fails if no answer comes, so ask only if you must."""

    question: str = Field(min_length=1, max_length=QUESTION_CHARS, description="Complete in itself.")

    def use(self, bench: Workbench) -> str:
        if bench.questions_asked >= QUESTIONS:
            raise ToolError(f"You have asked {QUESTIONS} questions, which is all that a run may. Decide for yourself.")
        return bench.ask(self.question)
