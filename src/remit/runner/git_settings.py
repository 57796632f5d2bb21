"""Keeps git working in a run that may not read its owner's settings. git would stop at a file that it cannot open."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from functools import lru_cache

from remit.sandbox.policy.path_rules import PathRules

_GLOBAL_CONFIGS = (".config/git/config", ".gitconfig")
_PATTERN_FILES = {"excludesfile": ".config/git/ignore", "attributesfile": ".config/git/attributes"}
_COPIED_SECTIONS = (
    *("user", "author", "committer", "core", "init", "commit", "tag", "gpg", "pull", "push", "fetch", "merge"),
    *("rebase", "branch", "diff", "log", "format", "pretty", "status", "gc", "pack", "safe", "filter", "i18n"),
    *("alias", "url"),
)
"""The owner's git settings that a run is given: those about files and commits, and none made for credentials."""
_NEVER_COPIED = ("core.sshcommand", "core.askpass", "core.gitproxy", "format.headers")
_MAY_HOLD_A_CREDENTIAL = re.compile(r"^alias\..*\n(?:!|-c )|https?://[^/\s]*@|://[^/\s]*:[^/\s]*@")
"""An alias that runs a command or changes a setting, and an address with a login in it."""
_TIMEOUT_SECONDS = 10


def git_variables(folder: str, path_rules: PathRules, environment: dict[str, str], *, as_owner: bool) -> dict[str, str]:
    """Write git's config files in `folder`, and return the variables that point to them.

    With `as_owner`, a commit is made as the owner's would be, and not in Remit's name.
    """
    home, permissions = path_rules.confinement.authority.user_home, path_rules.confinement.authority.permissions
    variables = {}
    present = [
        path for name in (*_GLOBAL_CONFIGS, *_PATTERN_FILES.values()) if os.path.exists(path := f"{home}/{name}")
    ]
    email = [] if "EMAIL" in environment else [("user.email", "remit@localhost")]
    fallback = [("user.name", "Remit"), *email, ("include.path", "/etc/gitconfig")]
    if not all(map(path_rules.may_read, present)) or not (as_owner or present):
        # Gemini CLI has its commands ignore the system's settings.
        settings = [*(() if as_owner else fallback), *_build_global_settings(folder, path_rules, as_owner=as_owner)]
        variables["GIT_CONFIG_GLOBAL"] = _write_config(f"{folder}/git-settings", settings)
    if permissions.write or permissions.network or not as_owner:  # or no commit could outlast the run
        # As the system's settings, so that any other identity comes first.
        variables["GIT_CONFIG_SYSTEM"] = _write_config(f"{folder}/git-identity", fallback)
    return variables


def _build_global_settings(folder: str, path_rules: PathRules, *, as_owner: bool) -> list[tuple[str, str]]:
    """Return the run's global settings. Files that it may read are included; the rest are copied if `as_owner`."""
    confinement = path_rules.confinement
    home = confinement.authority.user_home
    files = [path for name in _GLOBAL_CONFIGS if os.path.exists(path := f"{home}/{name}")]
    settings: list[tuple[str, str]] = []
    if as_owner and (git := shutil.which("git", path=os.defpath)):
        denied = [path for path in files if not path_rules.may_read(path)]
        settings = [
            setting
            for path in denied
            for setting in _read_safe_settings(git, path, os.stat(path).st_mtime_ns, home, confinement.workspace)
        ]
    for key, usual in _PATTERN_FILES.items():
        path = os.path.join(home, dict(settings).get(f"core.{key}", usual).removeprefix("~/"))
        if os.path.isfile(path) and not path_rules.may_read(path):
            settings.append((f"core.{key}", shutil.copy(path, f"{folder}/git-{key}") if as_owner else os.devnull))
    return [*settings, *(("include.path", path) for path in files if path_rules.may_read(path))]


@lru_cache(maxsize=16)
def _read_safe_settings(git: str, path: str, _modified_at: int, home: str, workspace: str) -> list[tuple[str, str]]:
    """Return the settings in a config file that cannot hold a credential. `_modified_at` only keys the cache."""
    with suppress(OSError, subprocess.SubprocessError):
        command = [git, "config", "--file", path, "--includes", "--null", "--list"]
        listed = subprocess.run(
            command, env={"HOME": home}, cwd=workspace, capture_output=True, timeout=_TIMEOUT_SECONDS
        ).stdout
        pairs = (entry.partition("\n") for entry in os.fsdecode(listed).split("\0"))
        return [
            (key, value if has_value else "true")
            for key, has_value, value in pairs
            if key.partition(".")[0] in _COPIED_SECTIONS and key not in _NEVER_COPIED
            if not _MAY_HOLD_A_CREDENTIAL.search(f"{key}\n{value}")
        ]
    return []


def _write_config(path: str, settings: list[tuple[str, str]]) -> str:
    def quote(text: str) -> str:
        return '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n"))

    with open(path, "x", errors="surrogateescape") as file:
        for key, value in settings:
            (section, _, subsection), name = key.rpartition(".")[0].partition("."), key.rpartition(".")[2]
            file.write(f"[{section}{f' {quote(subsection)}' if subsection else ''}]\n\t{name} = {quote(value)}\n")
    return path
