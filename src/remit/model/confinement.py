"""The description of what a sandbox must hold a run to."""

from collections.abc import Mapping
from dataclasses import field
from typing import Self

from remit.model.definition import Definition
from remit.model.engines import CODING_AGENT
from remit.model.fast_dataclass import frozen
from remit.model.request import Authority


@frozen
class Confinement:
    """All that a sandbox is built from for one attempt: its grant's authority, its workspace and its own folders."""

    authority: Authority
    workspace: str
    remit_home: str
    private: tuple[str, ...] = ()
    """The run's own writable folders. They lie inside `remit_home`, and are all of it that a run can reach."""
    has_coding_agent: bool = False
    own_temp: Mapping[str, str] = field(default_factory=dict)
    """The task's own folders that a sandbox with namespaces mounts at /tmp and /dev/shm, by mount point."""
    redirects: Mapping[str, str] = field(default_factory=dict)
    """The private path that replaces each place in the home folder where a coding agent keeps its settings."""
    placeholders: tuple[str, ...] = ()
    """The write paths that were missing. An empty folder stands in for each, until the run makes something there."""

    @classmethod
    def from_definition(
        cls, definition: Definition, authority: Authority, remit_home: str, private: tuple[str, ...] = ()
    ) -> Self:
        return cls(authority, definition.workspace, remit_home, private, definition.engine is CODING_AGENT)
