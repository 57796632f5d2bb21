"""A coding agent, as a grant pins it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

BUILTIN = "builtin"


@dataclass(frozen=True)
class AgentProgram:
    name: str

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        return cls(**data)
