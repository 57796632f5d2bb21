"""Every fault of some manifests, with or without a Remit to apply them to."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from remit.control.session import Session, needs
from remit.control.tasks import plan, propose
from remit.control.tasks.apply import judge
from remit.control.tasks.plan import Applied
from remit.manifest import Reading, read_manifests
from remit.manifest.errors import FileFault
from remit.manifest.load_files import Progress
from remit.manifest.standalone import AnyConfig, StandaloneBuilder
from remit.model.access.actor import Scope
from remit.model.definition import Definition

_NEEDS_THE_MACHINE = (
    "that workspaces, repositories and granted paths exist, and may be granted",
    "what would change, and that the time of a new one-shot has not passed",
)


@dataclass(frozen=True)
class Checked:
    reading: Reading
    faults: list[FileFault]
    results: list[Applied] = field(default_factory=list)
    """What applying would do, where that is known."""
    unchecked: list[str] = field(default_factory=list)


@needs(Scope.WRITE)
def check(session: Session, paths: Sequence[Path], progress: Progress | None = None) -> Checked:
    reading = propose.read(session, paths, progress)
    with session.store.read() as tx:
        results, faults = judge(session, tx, reading)
    return Checked(reading, faults, [] if faults else results)


def check_standalone(paths: Sequence[Path], progress: Progress | None = None) -> Checked:
    """It opens nothing but the manifests, so it needs no session."""
    config = AnyConfig.model_construct()
    reading = read_manifests(paths, lambda folder: StandaloneBuilder.in_folder(folder, config), lambda _: {}, progress)
    parents = {each.name: after.task for each in reading.proposals if (after := Definition.from_text(each.text).after)}
    elsewhere = set(parents.values()) - reading.places.keys()
    broken = plan.broken_links(parents, {*reading.places, *elsewhere}, reading.places)
    unchecked = [
        *(f"that config.toml has the {kind}: {', '.join(sorted(names))}" for kind, names in config.trusted.items()),
        *([f"that these parents exist, as no file here has them: {', '.join(sorted(elsewhere))}"] if elsewhere else []),
        *_NEEDS_THE_MACHINE,
    ]
    return Checked(reading, reading.in_order([each for each in broken if isinstance(each, FileFault)]), [], unchecked)
