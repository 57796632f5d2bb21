"""Files and folders of manifests, read as one, with every fault that they have."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from remit.manifest.builder import Builder
from remit.manifest.errors import MOST_FAULTS, FileFault, InFile
from remit.manifest.files import Listing, list_files
from remit.manifest.reader import Manifest, Proposal
from remit.model.definition import Definition
from remit.model.limits import MANIFEST_EXPANDED_BYTES, MIB

Earlier = Callable[[list[str]], Mapping[str, Definition]]
"""Gives the present definitions of those of the named tasks that exist."""
Progress = Callable[[int, int], None]
"""Is told how much is done, and of how much."""

_TOO_MUCH = f"the tasks so far come to over {MANIFEST_EXPANDED_BYTES // MIB} MiB."


@dataclass
class Reading:
    listing: Listing
    manifests: list[Manifest] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)
    """YAML and JSON in the folders that is not a manifest."""
    places: dict[str, InFile] = field(default_factory=dict)
    """Of every task, sound or not."""
    proposals: list[Proposal] = field(default_factory=list)
    """Not to be stored if there is any fault."""
    faults: list[FileFault] = field(default_factory=list)
    is_whole: bool = True
    """No task can be hidden in a file that could not be read."""

    def in_order(self, more: Sequence[FileFault] = ()) -> list[FileFault]:
        """Its faults and those, by file and line."""
        order = {str(path): number for number, path in enumerate(self.listing.files)}
        return sorted([*self.faults, *more], key=lambda each: (order.get(each.file, -1), each.line or 0))[:MOST_FAULTS]


def read_manifests(
    paths: Sequence[Path], builder_in: Callable[[Path], Builder], earlier: Earlier, progress: Progress | None = None
) -> Reading:
    """`builder_in` is given each manifest's folder."""
    reading = _parsed(list_files(paths), progress)
    total, done, size = sum(len(each.tasks) for each in reading.manifests), 0, 0
    known = earlier([name for each in reading.manifests for name in each.tasks])
    builders: dict[Path, Builder] = {}
    for manifest in reading.manifests:
        folder = manifest.source.parent if manifest.source else Path.cwd()
        builder = builders[folder] = builders.get(folder) or builder_in(folder)
        for name in manifest.tasks:
            place = manifest.place(name)
            proposal, faults = manifest.read(name, builder, known.get(name))
            reading.faults += faults
            if (first := reading.places.setdefault(name, place)) is not place:
                other = f"{first.path}:{first.fault((), '').line}"
                reading.faults.append(place.fault((), f"this name is also at {other}. Give one another name."))
            elif proposal:
                reading.proposals.append(proposal)
                size += len(proposal.text)
            if size > MANIFEST_EXPANDED_BYTES:
                reading.faults.append(place.fault((), _TOO_MUCH))
            if size > MANIFEST_EXPANDED_BYTES or len(reading.faults) >= MOST_FAULTS:
                reading.is_whole = False
                return reading
            if progress:
                progress(done := done + 1, total)
    faulty = {fault.file for fault in reading.faults}
    reading.faults += [
        each.likely_cause for each in reading.manifests if each.likely_cause and str(each.path) in faulty
    ]
    return reading


def _parsed(listing: Listing, progress: Progress | None) -> Reading:
    reading, size = Reading(listing, faults=list(listing.faults), is_whole=not listing.faults), 0
    for number, path in enumerate(listing.files):
        try:
            manifest = Manifest(path, progress if len(listing.files) == 1 else None)
        except FileFault as fault:
            reading.faults.append(fault)
            reading.is_whole = False
            continue
        if path not in listing.named and not manifest.is_meant_as_one:
            reading.passed_over.append(path)
            continue
        if (size := size + manifest.size) > MANIFEST_EXPANDED_BYTES:
            reading.faults.append(FileFault(path, None, _TOO_MUCH))
            reading.is_whole = False
            break
        reading.manifests.append(manifest)
        reading.faults += islice(manifest.faults(), MOST_FAULTS)
        reading.is_whole &= manifest.has_tasks
        if progress:
            progress(number + 1, len(listing.files))
    others = set(reading.passed_over)
    for folder, files in listing.folders.items():
        if others.issuperset(files):
            hint = "A manifest has `tasks`, and a name that ends in .yaml, .yml or .json."
            reading.faults.append(FileFault(folder, None, f"there are no manifests in this folder. {hint}"))
    return reading
