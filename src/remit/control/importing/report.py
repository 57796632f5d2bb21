"""What became of each job."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from remit.importers import SourceJob
from remit.manifest import Proposal


@dataclass(frozen=True)
class Imported:
    job: SourceJob
    name: str | None
    change: Literal["created", "changed", "unchanged", "kept", "left out"]
    keys: Mapping[str, Any]
    proposal: Proposal | None = None

    @property
    def secrets(self) -> list[str]:
        return list(self.keys.get("permissions", {}).get("secrets", ()))


@dataclass(frozen=True)
class Report:
    jobs: list[Imported]
    secrets: list[str]
    """Those that were not set before."""

    @property
    def manifest(self) -> dict[str, Any]:
        return {"tasks": {each.name: each.keys for each in self.jobs if each.proposal}}
