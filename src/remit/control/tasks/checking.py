"""Finds every fault in some manifests for `remit check`, with or without an installation to check them against."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from remit.control.session import Session, needs
from remit.control.tasks import plan, propose
from remit.control.tasks.apply import plan_with_faults
from remit.control.tasks.plan import TaskChange
from remit.manifest import LoadedManifests, read_manifests
from remit.manifest.errors import FileFault
from remit.manifest.load_files import Progress
from remit.manifest.standalone import PermissiveConfig, StandaloneBuilder
from remit.model.access.actor import Scope
from remit.model.definition import Definition

_UNCHECKED_WHEN_STANDALONE = (
    "that workspaces, repositories, granted paths and files with a full path exist, and may be used",
    "what would change, and that the time of a new one-shot has not passed",
)


@dataclass(frozen=True)
class ManifestCheck:
    """The faults that were found in some manifests."""

    reading: LoadedManifests
    faults: list[FileFault]
    results: list[TaskChange] = field(default_factory=list)
    """What applying would do, where that is known."""
    unchecked: list[str] = field(default_factory=list)
    """What could not be checked without an installation, in words."""


@needs(Scope.WRITE)
def check_manifests(session: Session, paths: Sequence[Path], progress: Progress | None = None) -> ManifestCheck:
    """Check manifests against the store, the config and this machine's files. Nothing is stored."""
    reading = propose.load_manifests(session, paths, progress)
    with session.store.read() as tx:
        results, faults = plan_with_faults(session, tx, reading)
    return ManifestCheck(reading, faults, [] if faults else results)


def check_standalone(paths: Sequence[Path], progress: Progress | None = None) -> ManifestCheck:
    """Check manifests by themselves. It opens nothing else, so it needs no session."""
    config = PermissiveConfig.model_construct()
    reading = read_manifests(paths, lambda folder: StandaloneBuilder.in_folder(folder, config), lambda _: {}, progress)
    parents = {
        proposal.name: after.task
        for proposal in reading.proposals
        if (after := Definition.from_text(proposal.text).after)
    }
    elsewhere = set(parents.values()) - reading.places.keys()
    broken = plan.find_broken_links(parents, {*reading.places, *elsewhere}, reading.places)
    unchecked = [
        *(
            f"that config.toml has the {kind}: {', '.join(sorted(names))}"
            for kind, names in config.assumed_names.items()
        ),
        *([f"that these parents exist, as no file here has them: {', '.join(sorted(elsewhere))}"] if elsewhere else []),
        *_UNCHECKED_WHEN_STANDALONE,
    ]
    return ManifestCheck(
        reading, reading.sorted_faults([fault for fault in broken if isinstance(fault, FileFault)]), [], unchecked
    )
