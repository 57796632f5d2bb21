"""The base of every tool: a model of its arguments, whose docstring is what the agent reads."""

from abc import abstractmethod
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from remit.engines.builtin.workbench import Workbench
from remit.model.limits import ARGUMENT_BYTES
from remit.model.text import is_storable

_PATH_BYTES = 4_000


def _at_most(limit: int) -> AfterValidator:
    def check(text: str) -> str:
        if len(text.encode(errors="replace")) > limit:
            raise ValueError(f"it is longer than {limit:,} bytes")
        return text

    return AfterValidator(check)


PathText = Annotated[str, _at_most(_PATH_BYTES), Field(description="Absolute, or relative to the workspace.")]
ProgramArgument = Annotated[str, _at_most(ARGUMENT_BYTES)]


class Arguments(BaseModel):
    # An unknown argument is an error: ignoring `append` or `dry_run` would do what the model did not mean.
    model_config = ConfigDict(extra="forbid", frozen=True)

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_unstorable(cls, value: object) -> object:
        if isinstance(value, str) and not is_storable(value):
            raise ValueError("it holds a NUL or a lone surrogate")
        return value


class Tool(Arguments):
    @abstractmethod
    def use(self, bench: Workbench) -> str:
        """The result for the model. Raises ToolError or ToolRefused."""
