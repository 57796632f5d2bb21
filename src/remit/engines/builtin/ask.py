"""The ask tool."""

from remit.engines.builtin.arguments import Tool
from remit.engines.builtin.workbench import ToolError, Workbench
from remit.engines.reporting import NO_MORE_QUESTIONS, Question
from remit.model.limits import QUESTIONS


class Ask(Question, Tool):
    __doc__ = Question.__doc__

    def use(self, bench: Workbench) -> str:
        if bench.questions_asked >= QUESTIONS:
            raise ToolError(NO_MORE_QUESTIONS)
        return bench.ask(self.question)
