"""Finds units and their drop-ins: in folders as systemd does, or in the text that `systemctl cat` prints."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePosixPath

from remit.importers.job import UnusableJob
from remit.importers.parse_json import read_input
from remit.importers.systemd.specifiers import list_folders
from remit.importers.systemd.units import SystemdUnit
from remit.model.errors import BadInput, TooLarge
from remit.model.limits import MIB

UNNAMED = "-"
"""The stem of the units in a text that does not give their names."""

_MAX_FILE_BYTES = 1 * MIB
_MAX_PRINTED_FILES = 5_000
_UNIT_NAME = re.compile(r"[\w:.\\@-]{1,247}\.(?:timer|service)", re.ASCII)
_HEADER = re.compile(r"^# (/[^\n]{0,4096}?(?:\.(?:timer|service|socket|path|target)|\.d/[^/\n]+\.conf))[ \t]*$", re.M)
_SECTION = re.compile(r"^[ \t]*\[(Unit|Timer|Service)\]", re.M)
_STARTS_A_FILE = re.compile(r"(?:\s++|[#;][^\n]*+)*+(?:\[|\Z)")
# Where systemd looks for units, the strongest first.
_SYSTEM_FOLDERS = ("/etc", "/run", "/usr/local/lib", "/usr/lib", "/lib")
_SHARED_USER_FOLDERS = ("/etc/xdg", "/etc", "/run", "/usr/local/share", "/usr/share", "/usr/local/lib", "/usr/lib")


@dataclass
class UnitSource:
    """The places in which to look for units."""

    folders: list[Path] = field(default_factory=list)
    """The folders to search, the strongest first."""
    printed: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a text, its files' contents by path, under the name of the unit or of the folder of drop-ins."""

    def load(self, name: str) -> SystemdUnit | None:
        """Return the unit with its drop-ins, made from its template if need be, or None if it has no file."""
        if not _UNIT_NAME.fullmatch(name):
            return None
        template = re.sub(r"@.*(?=\.)", "@", name)
        if not (file := self._find_unit_file(name) or self._find_unit_file(template)):
            return None
        if not (text := self._read(name, file, PurePosixPath(file).name)).strip():
            raise UnusableJob(name, "is masked or empty, so systemd never starts it.")
        drop_ins: dict[str, str] = {}
        for folder in _drop_in_folders(name, template):
            for path in self._list_drop_ins(folder):
                drop_ins.setdefault(PurePosixPath(path).name, path)
        texts = [self._read(name, path, PurePosixPath(path).parent.name) for _, path in sorted(drop_ins.items())]
        return SystemdUnit(name, file, [text, *texts])

    def list_enabled_timers(self) -> set[str]:
        """Return the names of the timers that `systemctl enable` has linked into these folders."""
        patterns = ("*.wants/*.timer", "*.requires/*.timer")
        return {link.name for folder in self.folders for pattern in patterns for link in folder.glob(pattern)}

    def _find_unit_file(self, name: str) -> str | None:
        on_disk = (str(folder / name) for folder in self.folders if os.path.exists(folder / name))
        return next(iter(self.printed.get(name, on_disk)), None)

    def _list_drop_ins(self, name: str) -> list[str]:
        on_disk = [str(path) for folder in self.folders for path in (folder / name[:255]).glob("[!.]*.conf")]
        return [*self.printed.get(name, ()), *on_disk]

    def _read(self, unit: str, path: str, printed_under: str) -> str:
        if path in self.printed.get(printed_under, ()):
            return self.printed[printed_under][path]
        try:
            return "" if os.path.realpath(path) == os.devnull else read_text_file(path)
        except BadInput as error:
            raise UnusableJob(unit, error.message) from error


@dataclass(frozen=True)
class FoundTimer:
    """A timer to import, and where to look for it and its service."""

    name: str
    source: UnitSource
    is_disabled: bool = False


def find_timers(files: Sequence[Path | None]) -> list[FoundTimer]:
    """Return the timers that some unit files, folders or texts stand for. None is standard input."""
    found: dict[tuple[str, str], FoundTimer] = {}
    # A service may be named beside its timer, from another folder.
    others = [file.absolute().parent for file in files if file and file.suffix == ".service"]
    names_a_timer = any(file and file.suffix == ".timer" for file in files)
    for file in files:
        if file and os.path.isdir(file):
            timers = list(_find_in_folder(Path(os.path.abspath(file))))
        elif file and file.suffix in (".timer", ".service"):
            if file.suffix == ".service" and names_a_timer:
                continue
            timers = _find_by_file(Path(os.path.abspath(file)), others)
        else:
            timers = _find_in_text(_decode(read_input(file)))
        found |= {(timer.name, str(timer.source.folders[:1])): timer for timer in timers}
    if not found:
        raise BadInput("There is no timer here.")
    return list(found.values())


def read_text_file(path: str) -> str:
    """Return the text of a unit file or an environment file, or raise BadInput."""
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe would never end
            raise BadInput(f"{path} is not a file.")
        with open(path, "rb") as stream:
            content = stream.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path[:500]} cannot be read: {error.strerror}.") from error
    if len(content) > _MAX_FILE_BYTES:
        raise TooLarge(f"{path} is larger than the limit of {_MAX_FILE_BYTES // MIB} MiB.")
    return _decode(content)


def _decode(content: bytes) -> str:
    return (
        content.decode("utf-8-sig", "surrogateescape")
        .replace("\r\n", "\n")
        .replace("\r", "\n")
        .replace("\n\ufeff", "\n")
    )


def _find_in_folder(folder: Path) -> Iterator[FoundTimer]:
    source = _source_around(folder)
    enabled = source.list_enabled_timers()
    for name in sorted(path.name for path in folder.glob("[!.]*.timer")):
        instances = sorted(other for other in enabled if re.sub(r"@.+(?=\.)", "@", other) == name != other)
        for timer in instances or [name]:
            # Where no timer is enabled, the folder is only a copy of the files, and says nothing.
            yield FoundTimer(timer, source, is_disabled=bool(enabled) and timer not in enabled)


def _find_by_file(file: Path, other_folders: list[Path]) -> list[FoundTimer]:
    source, name = _source_around(file.parent), file.with_suffix(".timer").name
    source.folders += [folder for folder in other_folders if folder not in source.folders]
    names = (name, re.sub(r"@.*(?=\.)", "@", name))
    if not any(os.path.exists(file.parent / each) for each in names):
        raise BadInput(f"There is no file {name} in {file.parent}.")
    if file.is_symlink():  # `systemctl enable` links a timer that is kept elsewhere, beside its service
        source.folders.append(file.resolve().parent)
    instances = [timer.name for timer in _find_in_folder(file.parent)] if name.endswith("@.timer") else []
    return [FoundTimer(each, source) for each in [each for each in instances if each.startswith(name[:-6])] or [name]]


def _source_around(folder: Path) -> UnitSource:
    """Return the folders that systemd searches along with `folder`, or that alone if it is not one of systemd's."""
    if folder.suffix in (".wants", ".requires"):
        folder = folder.parent
    own = list_folders(is_system=False)
    system = [Path(root, "systemd/system") for root in _SYSTEM_FOLDERS]
    user = [Path(root, "systemd/user") for root in (own["E"], own["t"], own["D"], *_SHARED_USER_FOLDERS)]
    for folders in (system, user):
        if os.path.realpath(folder) in map(os.path.realpath, folders):
            return UnitSource(folders)
    return UnitSource([folder])


def _find_in_text(text: str) -> list[FoundTimer]:
    source = UnitSource()
    for path, content in _split_named(text) or _split_unnamed(text):
        if len(content) > _MAX_FILE_BYTES:
            raise TooLarge(f"A unit in it is larger than the limit of {_MAX_FILE_BYTES // MIB} MiB.")
        file = PurePosixPath(path)
        source.printed.setdefault(file.parent.name if file.suffix == ".conf" else file.name, {})[path] = content
    names = [name.removesuffix(".d") for name in source.printed if re.fullmatch(r".+\.timer|.+@.+\.timer\.d", name)]
    with_instances = {re.sub(r"@.+(?=\.)", "@", name) for name in names if re.search(r"@.+\.", name)}
    return [FoundTimer(name, source) for name in dict.fromkeys(names) if name not in with_instances]


def _split_named(text: str) -> list[tuple[str, str]]:
    """Return the path and the content of each file in the output of `systemctl cat`, or none for other text."""
    before, *pieces = _HEADER.split(text, _MAX_PRINTED_FILES + 1)
    if len(pieces) > 2 * _MAX_PRINTED_FILES:
        raise TooLarge(f"It holds more than {_MAX_PRINTED_FILES:,} files. Split it.")
    if _SECTION.search(before):
        return []
    files: list[tuple[str, list[str]]] = []
    has_ended = True
    for path, content in zip(pieces[::2], pieces[1::2], strict=True):
        # A file may have a comment that gives a path, at its start or among its settings.
        if not files or (has_ended and _STARTS_A_FILE.match(content)):
            files.append((path, []))
        files[-1][1].append(content)
        has_ended = "=" in content or content.endswith("\n\n")
    return [(path, "".join(parts)) for path, parts in files]


def _split_unnamed(text: str) -> list[tuple[str, str]]:
    """Split the text of one timer and one service, in either order, where the second begins."""
    sections = list(islice(_SECTION.finditer(text), _MAX_PRINTED_FILES))
    own = [section for section in sections if section[1] != "Unit"]
    if sorted(section[1] for section in own) != ["Service", "Timer"]:
        if any(section[1] == "Timer" for section in own):
            raise BadInput("Without the names that `systemctl cat` prints, give one timer and its service.")
        return []
    between = [section for section in sections if own[0].start() < section.start() <= own[1].start()]
    start = between[-2:][0].start()
    return [(f"{UNNAMED}.{own[0][1].lower()}", text[:start]), (f"{UNNAMED}.{own[1][1].lower()}", text[start:])]


def _drop_in_folders(name: str, template: str) -> list[str]:
    """Return the names of the folders that may hold a unit's drop-ins, the most specific first."""
    stem, _, kind = template.rpartition(".")
    prefixes = [f"{stem[: dash.end()]}.{kind}" for dash in re.finditer("-", stem)]
    return [f"{each}.d" for each in dict.fromkeys((name, template, *reversed(prefixes), kind))]
