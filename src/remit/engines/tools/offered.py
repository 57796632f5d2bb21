"""The form in which an engine is given a tool to offer, and the base class by which Remit declares one."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from remit.engines.arguments import ToolArguments
from remit.engines.port import AttemptContext
from remit.model.limits import KIB
from remit.model.loose_json import Json
from remit.model.request import Request
from remit.sandbox.processes.stop_signal import StopSignal

RESULT_BYTES = 32 * KIB
"""How much of a tool's result a model is shown."""


class ToolError(Exception):
    """A tool call did not work. The model is told, and can try something else."""


@dataclass(frozen=True)
class OfferedTool:
    """One tool of one attempt, as its model is told of it, with the function that carries out a call."""

    name: str
    """The name that a grant and a transcript have for it."""
    description: str
    schema: Json
    run: Callable[[Json, StopSignal | None], str]
    """Takes a call's arguments, and returns its result. Raises InvalidArguments, ToolError or AttemptEnded.

    It is given no stop signal when it runs on a thread of its own, which the attempt does not wait for.
    """


class RemitTool(ToolArguments):
    """A tool that the runner carries out for any agent. An instance is one call, with its arguments as fields."""

    tool_name: ClassVar[str]

    @classmethod
    @abstractmethod
    def is_offered(cls, request: Request) -> bool:
        """Whether an attempt of this request has the tool."""

    @abstractmethod
    def run(self, request: Request, context: AttemptContext) -> str:
        """Carry out the call, and return the result for the model. Raises ToolError.

        A coding agent goes on meanwhile, so this runs on a thread, where it must not use `context.run` or `ask`.
        """

    @classmethod
    def offer(cls, request: Request, context: AttemptContext) -> OfferedTool:
        return OfferedTool(
            cls.tool_name, *cls.describe(), lambda given, _: cls.parse(cls.tool_name, given).run(request, context)
        )
