"""Points tools at the task's cache, since they may not keep their own in the owner's home."""

import os
from contextlib import suppress

from remit.model.access.permissions import is_pattern
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import expand_pattern, is_within, outermost

_CACHE_FOLDERS = {
    "XDG_CACHE_HOME": (".cache", ""),
    "npm_config_cache": (".npm", "npm"),
    "BUN_INSTALL_CACHE_DIR": (".bun/install/cache", "bun"),
    "CARGO_HOME": (".cargo", "cargo"),
    "GOMODCACHE": ("go/pkg/mod", "go-mod"),
    "GRADLE_USER_HOME": (".gradle", "gradle"),
    "MPLCONFIGDIR": (".config/matplotlib", "matplotlib"),
    "CHROME_CONFIG_HOME": (".config/chromium", "chrome"),
}
"""For each variable, the tool's usual place in the home folder, and its place in the cache."""
CACHE_PLACES = (*(usual for usual, _ in _CACHE_FOLDERS.values()), ".m2")
"""The folders in the home that a confined run does without, unless they are granted."""


def cache_variables(cache: str, path_rules: PathRules) -> dict[str, str]:
    """Return the variables that point tools at the task's cache. A tool whose usual folder is granted keeps that."""
    home = path_rules.confinement.authority.user_home

    def is_denied(usual: str) -> bool:
        return path_rules.access(os.path.join(home, usual)) < (Access.WRITE if usual == ".cache" else Access.READ)

    variables = {
        name: f"{cache}/{folder}".rstrip("/") for name, (usual, folder) in _CACHE_FOLDERS.items() if is_denied(usual)
    }
    # These would fail, or complain, if they could not keep a cache in the workspace.
    variables |= {"MYPY_CACHE_DIR": f"{cache}/mypy", "RUFF_CACHE_DIR": f"{cache}/ruff"}
    variables["PYTEST_ADDOPTS"] = "-o cache_dir=$REMIT_CACHE/pytest"
    if is_denied(".m2") and " " not in cache:
        variables["MAVEN_OPTS"] = f"-Dmaven.repo.local={cache}/maven"
    return variables | {"REMIT_CACHE": cache}


def link_granted_caches(cache: str, path_rules: PathRules) -> None:
    """Let a tool that looks in $XDG_CACHE_HOME find what the grant gives it in ~/.cache, such as a model."""
    permissions = path_rules.confinement.authority.permissions
    usual = os.path.join(path_rules.confinement.authority.user_home, ".cache")
    granted = (entry for entry in (*permissions.read, *permissions.write) if is_within(entry, usual))
    for path in outermost(
        path for entry in granted for path in (expand_pattern(entry) if is_pattern(entry) else [entry])
    ):
        link = cache + path.removeprefix(usual)
        # An earlier run may have left a link on the way.
        if path != usual and os.path.realpath(folder := os.path.dirname(link)) == folder:
            with suppress(OSError):
                os.makedirs(folder, exist_ok=True)
                if os.path.lexists(link) and not os.path.islink(link):
                    os.rename(link, f"{link}.{os.urandom(4).hex()}")
                os.symlink(path, link)
