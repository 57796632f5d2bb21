"""Chooses, for a path that one run used, a path or pattern that will also cover what later runs use in its place."""

import os
import re
from functools import cached_property

from remit.model.text.storable import is_storable
from remit.sandbox.learning.credential_files import is_credential
from remit.sandbox.learning.job_text import JobText
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import is_within, parents
from remit.sandbox.policy.system import SHARED_TEMP

_MIXED_FOLDERS = (
    *("/etc", "/usr", "/usr/bin", "/usr/local", "/usr/local/bin", "/usr/local/etc", "/opt", "/srv", "/mnt", "/media"),
    *("/var", "/var/lib", "/var/cache", "/var/spool", "/sys", "/sys/devices"),
)
_MIXED_IN_HOME = (".config", ".local", ".local/share", ".local/state", ".cache", ".ssh")

_CALENDAR_WORD = (
    r"(?<![a-z])(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|jan(?:uary)?|feb(?:ruary)?"
    r"|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)(?![a-z])"
)
_VARYING_PART = rf"(?:\d\d+|(?<![a-z])\d|{_CALENDAR_WORD})"
_VARYING = re.compile(rf"{_VARYING_PART}(?:[-_.:T ]?{_VARYING_PART})*", re.IGNORECASE)
"""A number, a day or a month in a name."""
_DATED_FOLDER = re.compile(
    rf"(?<![a-z\d])(?:20\d\d(?:[-_.]?[01]\d|-?w\d\d|\b)|\d\d[-_.]?\d\d[-_.]?\d\d\b|\d{{10}}\b)|^\d\d?$|{_CALENDAR_WORD}",
    re.IGNORECASE,
)
"""Stricter, since the folders above a file often have a version in their names."""
_NOT_TEXT = re.compile("[\ud800-\udfff]+")


class ProposalRules(PathRules):
    """The path rules of a grant with no permissions, which also know the folders that a proposal should not name."""

    def is_never_proposed(self, folder: str) -> bool:
        """Whether the folder is the root, holds a home, or is one of the machine's temporary folders."""
        return folder in self._never_proposed

    def is_too_broad(self, folder: str) -> bool:
        return folder in self._mixed_folders or folder in self._never_proposed or super().is_too_broad(folder)

    @cached_property
    def _never_proposed(self) -> frozenset[str]:
        return frozenset({"/", *SHARED_TEMP, *self.homes, *(parent for home in self.homes for parent in parents(home))})

    @cached_property
    def _mixed_folders(self) -> frozenset[str]:
        in_homes = (f"{home}/{name}" for home in self.homes for name in _MIXED_IN_HOME)
        return frozenset(map(os.path.realpath, (*_MIXED_FOLDERS, *in_homes)))


def find_stable_path(path: str, rules: ProposalRules, text: JobText, *, is_folder: bool = False) -> str:
    """Return the path, or the folder above its first name that seems to change from run to run.

    Where that folder is too broad, a pattern stands for the name. A name that the job spells out does not change.
    """
    folder = "/"
    for name in path.split("/")[1:]:
        entry = os.path.join(folder, name)
        if not is_storable(name):
            pattern = _NOT_TEXT.sub("*", name)
            return os.path.join(folder, pattern) if pattern.strip("*.") else folder
        varying = _VARYING if entry == path and not is_folder else _DATED_FOLDER
        if varying.search(name) and not _is_fixed(entry, rules, text):
            if not rules.is_too_broad(folder):
                return folder
            pattern = re.sub(r"\*+", "*", _VARYING.sub("*", name))
            return os.path.join(folder, pattern if pattern.strip("*.") else f"{name[:2]}*")
        folder = entry
    return path


def _is_fixed(entry: str, rules: ProposalRules, text: JobText) -> bool:
    return (
        text.mentions(os.path.basename(entry))
        or rules.is_too_broad(entry)
        or is_within(rules.confinement.workspace, entry)
        or is_credential(entry)
    )
