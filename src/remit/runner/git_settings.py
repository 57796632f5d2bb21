"""Keeps git working in a run that may not read its owner's settings. git would stop at a file that it cannot open."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from functools import lru_cache

from remit.sandbox.policy.path_rules import PathRules

_GLOBAL = (".config/git/config", ".gitconfig")
_LISTS = {"excludesfile": ".config/git/ignore", "attributesfile": ".config/git/attributes"}
_LENT_SECTIONS = (
    *("user", "author", "committer", "core", "init", "commit", "tag", "gpg", "pull", "push", "fetch", "merge"),
    *("rebase", "branch", "diff", "log", "format", "pretty", "status", "gc", "pack", "safe", "filter", "i18n"),
    *("alias", "url"),
)
"""The owner's git settings that a run is given: those about files and commits, and none made for credentials."""
_NEVER_LENT = ("core.sshcommand", "core.askpass", "core.gitproxy", "format.headers")
_MAY_HOLD_A_CREDENTIAL = re.compile(r"^alias\..*\n(?:!|-c )|https?://[^/\s]*@|://[^/\s]*:[^/\s]*@")
"""An alias that runs a command or changes a setting, and an address with a login in it."""
_SECONDS = 10


def git_variables(folder: str, reach: PathRules, environment: dict[str, str], *, as_owner: bool) -> dict[str, str]:
    """Writes git's files in `folder`. With `as_owner`, a commit is as the owner's would be, and not Remit's."""
    home, permissions = reach.confinement.authority.user_home, reach.confinement.authority.permissions
    variables = {}
    present = [path for name in (*_GLOBAL, *_LISTS.values()) if os.path.exists(path := f"{home}/{name}")]
    email = [] if "EMAIL" in environment else [("user.email", "remit@localhost")]
    fallback = [("user.name", "Remit"), *email, ("include.path", "/etc/gitconfig")]
    if not all(map(reach.may_read, present)) or not (as_owner or present):
        # Gemini CLI has its commands ignore the system's settings.
        settings = [*(() if as_owner else fallback), *_global(folder, reach, as_owner=as_owner)]
        variables["GIT_CONFIG_GLOBAL"] = _write(f"{folder}/git-settings", settings)
    if permissions.write or permissions.network or not as_owner:  # or no commit could outlast the run
        # As the system's settings, so that any other identity comes first.
        variables["GIT_CONFIG_SYSTEM"] = _write(f"{folder}/git-identity", fallback)
    return variables


def _global(folder: str, reach: PathRules, *, as_owner: bool) -> list[tuple[str, str]]:
    confinement = reach.confinement
    home = confinement.authority.user_home
    files = [path for name in _GLOBAL if os.path.exists(path := f"{home}/{name}")]
    settings: list[tuple[str, str]] = []
    if as_owner and (git := shutil.which("git", path=os.defpath)):
        closed = [path for path in files if not reach.may_read(path)]
        settings = [
            each for path in closed for each in _lent(git, path, os.stat(path).st_mtime_ns, home, confinement.workspace)
        ]
    for key, usual in _LISTS.items():
        path = os.path.join(home, dict(settings).get(f"core.{key}", usual).removeprefix("~/"))
        if os.path.isfile(path) and not reach.may_read(path):
            settings.append((f"core.{key}", shutil.copy(path, f"{folder}/git-{key}") if as_owner else os.devnull))
    return [*settings, *(("include.path", path) for path in files if reach.may_read(path))]


@lru_cache(maxsize=16)
def _lent(git: str, path: str, _changed: int, home: str, workspace: str) -> list[tuple[str, str]]:
    with suppress(OSError, subprocess.SubprocessError):
        command = [git, "config", "--file", path, "--includes", "--null", "--list"]
        listed = subprocess.run(
            command, env={"HOME": home}, cwd=workspace, capture_output=True, timeout=_SECONDS
        ).stdout
        pairs = (each.partition("\n") for each in os.fsdecode(listed).split("\0"))
        return [
            (key, value if has_value else "true")
            for key, has_value, value in pairs
            if key.partition(".")[0] in _LENT_SECTIONS and key not in _NEVER_LENT
            if not _MAY_HOLD_A_CREDENTIAL.search(f"{key}\n{value}")
        ]
    return []


def _write(path: str, settings: list[tuple[str, str]]) -> str:
    def quoted(text: str) -> str:
        return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))

    with open(path, "x", errors="surrogateescape") as file:
        for key, value in settings:
            (section, _, subsection), name = key.rpartition(".")[0].partition("."), key.rpartition(".")[2]
            file.write(f"[{section}{f' {quoted(subsection)}' if subsection else ''}]\n\t{name} = {quoted(value)}\n")
    return path
