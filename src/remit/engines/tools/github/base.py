"""The base class of the GitHub tools."""

from abc import abstractmethod
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from pydantic import BeforeValidator, Field

from remit.engines.port import AttemptContext
from remit.engines.tools.offered import OfferedTool, RemitTool
from remit.model.request import Request
from remit.sandbox.processes.stop_signal import StopSignal

if TYPE_CHECKING:
    from remit.engines.tools.github.session import GitHubSession


def _strip_hash(given: object) -> object:
    if isinstance(given, bool):
        raise ValueError("it must be a number")
    return given.strip().removeprefix("#") if isinstance(given, str) else given


ItemNumber = Annotated[
    int,
    Field(ge=0, le=2**31, description="The issue or pull request. Leave it out for the one that started this run."),
    BeforeValidator(_strip_hash),
]
LabelNames = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class GitHubTool(RemitTool):
    """A tool that works through the attempt's `GitHubSession`."""

    @abstractmethod
    def use(self, session: "GitHubSession") -> str:
        """Carry out the call, and return the result for the model. Raises ToolError or AttemptEnded."""

    @classmethod
    def describe_limits(cls, session: "GitHubSession") -> list[str]:
        """Return the sentences that this attempt adds to the tool's description."""
        return [f"The repository is {session.name}."]

    def run(self, request: Request, context: AttemptContext, stop_signal: StopSignal | None = None) -> str:
        with (session := _get_session(context)).taking_turn(stop_signal):
            return self.use(session)

    @classmethod
    def offer(cls, request: Request, context: AttemptContext) -> OfferedTool:
        tool = super().offer(request, context)
        return replace(
            tool,
            description=" ".join([tool.description, *cls.describe_limits(_get_session(context))]),
            run=lambda given, stop_signal: cls.parse(cls.tool_name, given).run(request, context, stop_signal),
        )


def _get_session(context: AttemptContext) -> "GitHubSession":
    from remit.engines.tools.github.session import GitHubSession  # slow to import, and most agents need none

    assert isinstance(context.github, GitHubSession)
    return context.github
