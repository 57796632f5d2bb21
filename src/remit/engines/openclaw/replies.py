"""The parts of the OpenClaw gateway's streamed events that Remit reads. The rest is ignored."""

from pydantic import BaseModel, Field

_MOST_TOKENS = 2**31 - 1


class TurnUsage(BaseModel):
    input_tokens: int = Field(0, ge=0, le=_MOST_TOKENS)
    output_tokens: int = Field(0, ge=0, le=_MOST_TOKENS)


class OutputItem(BaseModel):
    type: str
    name: str = ""
    arguments: str = ""


class TurnError(BaseModel):
    code: str = ""
    message: str = ""


class TurnReply(BaseModel):
    """The result of a turn, which comes in the stream's last event."""

    output: list[OutputItem] = Field(default_factory=list)
    usage: TurnUsage | None = None
    error: TurnError | None = None

    @property
    def calls(self) -> list[OutputItem]:
        """The agent's calls of the tools that Remit offered. OpenClaw does not show calls of its own."""
        return [item for item in self.output if item.type == "function_call"]


class StreamEvent(BaseModel):
    type: str
    delta: str = ""
    response: TurnReply | None = None

    @property
    def is_last(self) -> bool:
        return self.type in ("response.completed", "response.incomplete", "response.failed")
