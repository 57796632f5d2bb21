"""The ask tool."""

from remit.engines.builtin.tool import Tool
from remit.engines.builtin.workbench import Workbench
from remit.engines.reporting import Question


class Ask(Question, Tool):
    __doc__ = Question.__doc__

    def use(self, bench: Workbench) -> str:
        return bench.ask(self.question)
