"""Reads files and folders of manifests as one set of tasks, and collects all of their faults."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from remit.manifest.builder import DefinitionBuilder
from remit.manifest.errors import MAX_FAULTS, FileFault, PlaceInFile
from remit.manifest.files import FileListing, list_files
from remit.manifest.reader import Manifest, ProposedTask
from remit.model.definition import Definition
from remit.model.limits import MANIFEST_EXPANDED_BYTES, MIB

FindDefinitions = Callable[[list[str]], Mapping[str, Definition]]
"""A function that takes tasks' names, and returns the current definitions of those that exist."""
Progress = Callable[[int, int], None]
"""A callback that is given the amount done and the total."""

_TOO_LARGE = f"the tasks so far come to over {MANIFEST_EXPANDED_BYTES // MIB} MiB."


@dataclass
class LoadedManifests:
    """The manifests that were read from some paths, with their tasks and their faults."""

    listing: FileListing
    manifests: list[Manifest] = field(default_factory=list)
    passed_over: list[Path] = field(default_factory=list)
    """The YAML and JSON files in the folders that are not manifests."""
    places: dict[str, PlaceInFile] = field(default_factory=dict)
    """Where each task was written, by name, whether or not it has faults."""
    proposals: list[ProposedTask] = field(default_factory=list)
    """The tasks that could be built. They must not be stored if there is any fault."""
    faults: list[FileFault] = field(default_factory=list)
    is_complete: bool = True
    """Whether `places` has every task. It may not if a file could not be read, or if reading stopped at a limit."""

    def sorted_faults(self, extra: Sequence[FileFault] = ()) -> list[FileFault]:
        """Return the faults, together with any `extra` ones, sorted by file and line."""
        order = {str(path): number for number, path in enumerate(self.listing.files)}
        return sorted([*self.faults, *extra], key=lambda fault: (order.get(fault.file, -1), fault.line or 0))[
            :MAX_FAULTS
        ]


def read_manifests(
    paths: Sequence[Path],
    make_builder: Callable[[Path], DefinitionBuilder],
    find_earlier: FindDefinitions,
    progress: Progress | None = None,
) -> LoadedManifests:
    """Read and build every task under the paths. `make_builder` is called once for each folder that has a manifest."""
    loaded = _parse_files(list_files(paths), progress)
    total, done, size = sum(len(manifest.tasks) for manifest in loaded.manifests), 0, 0
    earlier = find_earlier([name for manifest in loaded.manifests for name in manifest.tasks])
    builders: dict[Path, DefinitionBuilder] = {}
    for manifest in loaded.manifests:
        folder = manifest.source.parent if manifest.source else Path.cwd()
        builder = builders[folder] = builders.get(folder) or make_builder(folder)
        for name in manifest.tasks:
            place = manifest.place(name)
            proposal, faults = manifest.read_task(name, builder, earlier.get(name))
            loaded.faults += faults
            if (first := loaded.places.setdefault(name, place)) is not place:
                first_place = f"{first.path}:{first.fault((), '').line}"
                loaded.faults.append(place.fault((), f"this name is also at {first_place}. Give one another name."))
            elif proposal:
                loaded.proposals.append(proposal)
                size += len(proposal.text)
            if size > MANIFEST_EXPANDED_BYTES:
                loaded.faults.append(place.fault((), _TOO_LARGE))
            if size > MANIFEST_EXPANDED_BYTES or len(loaded.faults) >= MAX_FAULTS:
                loaded.is_complete = False
                return loaded
            if progress:
                progress(done := done + 1, total)
    faulty = {fault.file for fault in loaded.faults}
    loaded.faults += [
        manifest.likely_cause for manifest in loaded.manifests if manifest.likely_cause and str(manifest.path) in faulty
    ]
    return loaded


def _parse_files(listing: FileListing, progress: Progress | None) -> LoadedManifests:
    """Parse each listed file, and collect the faults that lie outside its tasks."""
    loaded, size = LoadedManifests(listing, faults=list(listing.faults), is_complete=not listing.faults), 0
    for number, path in enumerate(listing.files):
        try:
            manifest = Manifest(path, progress if len(listing.files) == 1 else None)
        except FileFault as fault:
            loaded.faults.append(fault)
            loaded.is_complete = False
            continue
        if path not in listing.named and not manifest.looks_like_manifest:
            loaded.passed_over.append(path)
            continue
        if (size := size + manifest.size) > MANIFEST_EXPANDED_BYTES:
            loaded.faults.append(FileFault(path, None, _TOO_LARGE))
            loaded.is_complete = False
            break
        loaded.manifests.append(manifest)
        loaded.faults += islice(manifest.find_top_level_faults(), MAX_FAULTS)
        loaded.is_complete &= manifest.has_tasks
        if progress:
            progress(number + 1, len(listing.files))
    passed_over = set(loaded.passed_over)
    for folder, files in listing.folders.items():
        if passed_over.issuperset(files):
            hint = "A manifest has `tasks`, and a name that ends in .yaml, .yml or .json."
            loaded.faults.append(FileFault(folder, None, f"there are no manifests in this folder. {hint}"))
    return loaded
