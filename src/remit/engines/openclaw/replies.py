"""What Remit reads of the gateway's events. It ignores the rest."""

from pydantic import BaseModel, Field

_MOST_TOKENS = 2**31 - 1


class Counts(BaseModel):
    input_tokens: int = Field(0, ge=0, le=_MOST_TOKENS)
    output_tokens: int = Field(0, ge=0, le=_MOST_TOKENS)


class Item(BaseModel):
    type: str
    name: str = ""
    arguments: str = ""


class Error(BaseModel):
    code: str = ""
    message: str = ""


class Reply(BaseModel):
    output: list[Item] = Field(default_factory=list)
    usage: Counts | None = None
    error: Error | None = None

    @property
    def calls(self) -> list[Item]:
        """Only of the tools that Remit offered: OpenClaw does not show its own."""
        return [item for item in self.output if item.type == "function_call"]


class Event(BaseModel):
    type: str
    delta: str = ""
    response: Reply | None = None

    @property
    def is_last(self) -> bool:
        return self.type in ("response.completed", "response.incomplete", "response.failed")
