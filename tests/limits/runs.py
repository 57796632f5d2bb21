"""What a run leaves behind. The code that a runner calls is called here, so that it is under the caps."""

import os

from remit.model.limits import GIB, KIB, MIB
from remit.model.outcome import AttemptEnded
from remit.runfiles.artifacts import ArtifactCollector
from remit.runfiles.undo.changes import summarize_changes
from remit.runfiles.undo.journal import Journal
from remit.runner.attempt_files import check_notes
from tests.limits.limit import Limit


def one(size):
    return [size]


def empty(count):
    return [0] * count


def in_pieces(size):
    return [32 * MIB] * (size // (32 * MIB)) + [size % (32 * MIB)]


def made(world, sizes):
    """Sparse files, each different."""
    paths = [world.work / f"{number:06}" for number in range(len(sizes))]
    for path, size in zip(paths, sizes, strict=True):
        path.write_text(path.name)
        os.truncate(path, size)
    return paths


def notes(sizes_of):
    def attempt(world, amount):
        made(world, sizes_of(amount))
        try:
            return check_notes(str(world.work))
        except AttemptEnded as ended:
            return str(ended)

    return attempt


def artifacts(sizes_of):
    def attempt(world, amount):
        sizes = sizes_of(amount)
        made(world, sizes)
        collector = ArtifactCollector(str(world.root / "kept"), lambda _: True)
        collector.collect_folder(str(world.work))
        assert len(collector.artifacts) == len(sizes) - len(collector.warnings)
        return " ".join(collector.warnings) or None

    return attempt


def changed(world, paths, change):
    journal = Journal(str(world.root / "undo"))
    for path in paths:
        journal.record_before_change(str(path))
        change(path)
    journal.record_final_states(everything=True)
    return summarize_changes(journal.record, journal.new_contents)


def deleted(sizes_of):
    def attempt(world, amount):
        return " ".join(changed(world, made(world, sizes_of(amount)), os.unlink).gaps) or None

    return attempt


def listed(world, count):
    changes = changed(world, made(world, empty(count)), os.unlink)
    return None if len(changes.files) == count else f"{len(changes.files):,} are listed"


def compared(world, size):
    (path := world.work / "text").write_text(("line\n" * size)[:size])
    diff = changed(world, [path], lambda path: path.write_text("short\n")).diff
    assert len(diff) < 100_100
    return None if "-line" in diff else diff


def shuffled(world, count):
    """Lines that repeat a little, in another order, are the slowest to compare."""
    (path := world.work / "text").write_text("".join(f"{number % 101}\n" for number in range(count)))
    changed(world, [path], lambda path: path.write_text("".join(f"{number * 2 % 101}\n" for number in range(count))))


LIMITS = (
    Limit("notes: bytes", 16 * MIB, "16 MiB", notes(one)),
    Limit("notes: files", 1_000, "1,000 files", notes(empty)),
    Limit("artifacts: bytes", 256 * MIB, "256 MiB", artifacts(one)),
    Limit("artifacts: files", 1_000, "1,000 files", artifacts(empty)),
    Limit("undo: bytes of a file", 64 * MIB, "64 MiB a file", deleted(one)),
    Limit("undo: bytes of a run", GIB, "1 GiB a run", deleted(in_pieces), 20),
    Limit("undo: paths", 50_000, "50,000 paths", deleted(empty), 40),
    Limit("receipt: paths", 1_000, "1,000 are listed", listed),
    Limit("receipt: bytes of a compared file", 512 * KIB, "too large to show", compared),
    Limit("receipt shape: shuffled lines", 20_000, None, shuffled, 10),
)
