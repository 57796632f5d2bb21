"""What the operating system is asked to hold a run to."""

from dataclasses import dataclass

from remit.model.request import Authority


@dataclass(frozen=True)
class Confinement:
    authority: Authority
    workspace: str
    remit_home: str
    private: tuple[str, ...] = ()
    """The run's own writable folders. They lie inside `remit_home`, and are all of it that a run can reach."""
