"""The base of the built-in tools, and the types of argument that they share."""

from abc import abstractmethod
from typing import Annotated

from pydantic import AfterValidator, Field

from remit.engines.arguments import ToolArguments
from remit.engines.builtin.documents import FileResult
from remit.engines.builtin.tool_context import ToolContext
from remit.model.limits import ARGUMENT_BYTES

_PATH_BYTES = 4_000


def _at_most(limit: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(text.encode(errors="replace")) > limit:
            raise ValueError(f"it is longer than {limit:,} bytes")
        return text

    return AfterValidator(check)


PathText = Annotated[str, _at_most(_PATH_BYTES), Field(description="Absolute, or relative to the workspace.")]
ProgramArgument = Annotated[str, _at_most(ARGUMENT_BYTES)]


class BuiltinTool(ToolArguments):
    """A tool of the built-in agent. An instance is one call, with its validated arguments as fields."""

    @abstractmethod
    def run(self, context: ToolContext) -> str | FileResult:
        """Carry out the call, and return the result for the model. Raises ToolError or ToolRefused."""
