"""The result of an import: what became of each job."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from remit.importers import SourceJob
from remit.manifest import ProposedTask


@dataclass(frozen=True)
class ImportedJob:
    """What an import does with one job."""

    job: SourceJob
    name: str | None
    """The name of its task, or None if the job is left out."""
    change: Literal["created", "changed", "unchanged", "kept", "left out"]
    """What happens to the task. With "kept", an existing task stays as it is, in place of what the job gives."""
    keys: Mapping[str, Any]
    """The task's keys, as a manifest would have them."""
    proposal: ProposedTask | None = None

    @property
    def secrets(self) -> list[str]:
        """The names of the secrets that the task requests."""
        return list(self.keys.get("permissions", {}).get("secrets", ()))


@dataclass(frozen=True)
class ImportReport:
    """What an import does with all of its jobs."""

    jobs: list[ImportedJob]
    secrets: list[str]
    """The names of the secrets that the import adds."""

    @property
    def manifest(self) -> dict[str, Any]:
        """The imported tasks, as the content of a manifest."""
        return {"tasks": {job.name: job.keys for job in self.jobs if job.proposal}}
