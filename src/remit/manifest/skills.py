"""Turns the key `skills` into the skills that a revision pins.

Only their contents are stored, so a run, an export and an edit never need the folders.
"""

import binascii
import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import PurePosixPath

from remit.manifest.errors import KeyFault, at_key
from remit.manifest.keys import SkillKeys
from remit.manifest.pinned_files import FileTooLarge, PinnedFileReader
from remit.model.errors import BadInput
from remit.model.limits import MIB, PROMPT_CHARS, SKILL_FILES, SKILLS_BYTES
from remit.model.secrets.credentials import find_credential
from remit.model.skills.front_matter import normalize_markdown, read_key
from remit.model.skills.skill import SKILL_FILE, Skill
from remit.model.text.spelling import did_you_mean
from remit.model.text.storable import is_storable
from remit.sandbox.policy.paths import is_within

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}")
_LEFT_OUT = ("__pycache__", "node_modules")
"""Hidden entries are left out too, as that is where `.env` and `.git` are."""
_LONGEST_PATH = 200
_TOO_LARGE = f"the skills come to over {SKILLS_BYTES // MIB} MiB. Keep large files where the task may `read` them."


class SkillBuilder:
    """Builds the skills of the tasks in one folder of manifests. A skill that many tasks name is checked once."""

    def __init__(self, files: PinnedFileReader) -> None:
        self._files = files
        self._checked: dict[str, Skill] = {}

    def build(self, entries: Sequence[SkillKeys], earlier: Sequence[Skill]) -> tuple[Skill, ...]:
        """Return a task's skills, sorted by name. `earlier` are those that it has now. Raises KeyFault."""
        skills: dict[str, Skill] = {}
        size = 0
        for index, entry in enumerate(entries):
            with at_key("skills", index):
                for skill in self._read_entry(entry, earlier):
                    if skill != self._checked.get(skill.name):
                        self._checked[skill.name] = _check_skill(skill)
                    if skill.name not in skills:
                        size += _measure(skill)
                    if skills.setdefault(skill.name, skill) != skill:
                        raise BadInput(f"two different skills are named {skill.name}. Give one another `name`.")
                    if size > SKILLS_BYTES:
                        raise KeyFault(("skills",), _TOO_LARGE)
        return tuple(skills[name] for name in sorted(skills))

    def _read_entry(self, entry: SkillKeys, earlier: Sequence[Skill]) -> Iterator[Skill]:
        has_contents = bool(entry.files or entry.binary or entry.executable)
        if bool(entry.folder) == bool(entry.name) or (entry.folder and has_contents):
            raise BadInput("give a skill's folder, or else its `name` and `files`.")
        if entry.folder:
            yield from map(self._read_folder, self._find_skill_folders(entry.folder))
        elif has_contents:
            executable = tuple(sorted(set(entry.executable or ())))
            yield Skill(entry.name or "", entry.files or {}, entry.binary or {}, executable)
        elif kept := [skill for skill in earlier if skill.name == entry.name]:
            yield from kept
        else:
            raise BadInput(f"the task has no skill {entry.name} to keep. Give the skill's folder, or its `files`.")

    def _find_skill_folders(self, written: str) -> list[str]:
        """Return a skill's own folder, or the folders of the skills in a folder of them."""
        path = self._files.locate(written)
        if os.path.basename(written).lower() == SKILL_FILE.lower() and os.path.isfile(path):
            return [os.path.dirname(written) or "."]
        if not os.path.isdir(path):
            raise BadInput(f"there is no skill at {path}. {self._suggest_folder(written)}")
        if self._find_skill_file(written):
            return [written]
        inner = (f"{written}/{name}" for name in self._list_entries(written))
        if found := [each for each in inner if os.path.isdir(self._files.locate(each)) and self._find_skill_file(each)]:
            return found
        raise BadInput(f"{path} is no skill: it has no {SKILL_FILE}, and neither has any folder in it.")

    def _suggest_folder(self, written: str) -> str:
        parent, name = os.path.split(written.rstrip("/"))
        hint = f"Give the path of a folder that holds a {SKILL_FILE}."
        with suppress(BadInput):
            return did_you_mean(name, [each for each in self._list_entries(parent or ".") if each != name], hint)
        return hint

    def _find_skill_file(self, folder: str) -> str | None:
        names = self._list_entries(folder)
        return next((name for name in names if name.lower() == SKILL_FILE.lower()), None)

    def _list_entries(self, folder: str) -> list[str]:
        return [name for name in self._files.list_folder(folder) if name[0] != "." and name not in _LEFT_OUT]

    def _read_folder(self, folder: str) -> Skill:
        root, skill_file = self._files.locate(folder), self._find_skill_file(folder)
        texts, binary, executable, room = {}, {}, [], SKILLS_BYTES
        for path in self._list_files(folder, root):
            try:
                content = self._files.read(f"{folder}/{path}", room)
            except FileTooLarge as error:
                raise BadInput(f"with {root}/{path}, {_TOO_LARGE}") from error
            room -= len(content)
            text = content.decode(errors="surrogateescape")
            if path == skill_file:
                if not is_storable(text):
                    raise BadInput(f"{root}/{path} is not UTF-8 text. Save it as UTF-8.")
                texts[SKILL_FILE] = normalize_markdown(text)
                continue
            if is_storable(text):
                texts[path] = text
            else:
                binary[path] = b64encode(content).decode()
            if os.stat(f"{root}/{path}").st_mode & 0o100:
                executable.append(path)
        declared = read_key(texts.get(SKILL_FILE, ""), "name")
        name = declared if _NAME.fullmatch(declared) else re.sub(r"\s+", "-", os.path.basename(root))
        return Skill(name, texts, binary, tuple(sorted(executable)))

    def _list_files(self, folder: str, root: str) -> list[str]:
        """List the files at any depth in a skill's folder, whose real path is `root`."""
        paths, pending = [], self._list_entries(folder)
        for count, path in enumerate(pending, 1):  # which grows as folders are found
            if not is_within(real := os.path.realpath(f"{root}/{path}"), root):
                raise BadInput(f"{root}/{path} is a link that leads out of the skill. Put a copy in its place.")
            if not os.path.isdir(real):
                paths.append(path)
            elif is_within(os.path.realpath(os.path.dirname(f"{root}/{path}")), real):
                raise BadInput(f"{root}/{path} is a link that leads in a circle.")
            else:
                pending += [f"{path}/{name}" for name in self._list_entries(f"{folder}/{path}")]
            if count > SKILL_FILES:
                raise BadInput(f"{root} holds over {SKILL_FILES:,} files and folders, which is the limit for a skill.")
        return paths


def _measure(skill: Skill) -> int:
    texts = [*skill.files.values(), *skill.files, *skill.binary]
    return sum(len(text.encode(errors="replace")) for text in texts) + sum(map(len, skill.binary.values())) * 3 // 4


def _check_skill(skill: Skill) -> Skill:
    """Return a skill if an agent can be given it, and it is fit to store. Otherwise raise BadInput."""
    if not _NAME.fullmatch(skill.name):
        raise BadInput(f"a skill's name is up to 64 letters, digits, - _ and ., and {skill.name[:80]!r} is not.")
    where = f"in the skill {skill.name},"
    if SKILL_FILE not in skill.files:
        raise BadInput(f"the skill {skill.name} has no {SKILL_FILE}.")
    if len(skill.files[SKILL_FILE]) > PROMPT_CHARS:
        raise BadInput(f"{where} {SKILL_FILE} is over {PROMPT_CHARS:,} characters. Move the details to other files.")
    if not skill.description:
        raise BadInput(
            f"{where} {SKILL_FILE} does not say what it is for, so no agent would use it. Start it with three lines: "
            "`---`, `description: …` and `---`."
        )
    _check_paths(skill, where)
    for path, text in skill.files.items():
        if credential := find_credential(text):
            raise BadInput(
                f"{where} line {credential.line} of {path} seems to hold {credential.kind}, and a skill is stored and "
                "shown as plain text. Name it in `permissions.secrets`, and use it as a variable."
            )
    for path, encoded in skill.binary.items():
        try:
            b64decode(encoded, validate=True)
        except (binascii.Error, ValueError) as error:
            raise BadInput(f"{where} {path} is not base64.") from error
    return skill


def _check_paths(skill: Skill, where: str) -> None:
    paths = {*skill.files, *skill.binary}
    if len(paths) > SKILL_FILES:
        raise BadInput(f"the skill {skill.name} has over {SKILL_FILES:,} files.")
    for path in paths:
        if len(path.encode(errors="replace")) > _LONGEST_PATH or not path.isprintable():
            raise BadInput(f"{where} the name {path[:80]!r} is over {_LONGEST_PATH} bytes, or cannot be printed.")
        if {"", ".", ".."} & set(path.split("/")):
            raise BadInput(f"{where} {path!r} is not a path within its folder, such as scripts/run.sh.")
        if (path in skill.files and path in skill.binary) or paths & set(map(str, PurePosixPath(path).parents)):
            raise BadInput(f"{where} {path} is given twice, or lies inside another file.")
    for path in set(skill.executable) - paths:
        raise BadInput(f"{where} {path[:80]!r} is `executable`, and is none of its files.")
