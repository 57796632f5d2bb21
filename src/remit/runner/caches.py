"""Points tools at the task's cache, since they may not keep their own in the owner's home."""

import os
from contextlib import suppress

from remit.model.access.permissions import is_pattern
from remit.sandbox.policy.path_rules import Access, PathRules
from remit.sandbox.policy.paths import matching, outermost, within

_PLACES = {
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


def cache_variables(cache: str, reach: PathRules) -> dict[str, str]:
    """A tool whose usual place is granted is left to use that."""
    home = reach.confinement.authority.user_home

    def is_closed(usual: str) -> bool:
        return reach.access(os.path.join(home, usual)) < (Access.WRITE if usual == ".cache" else Access.READ)

    variables = {name: f"{cache}/{own}".rstrip("/") for name, (usual, own) in _PLACES.items() if is_closed(usual)}
    # These would fail, or complain, if they could not keep a cache in the workspace.
    variables |= {"MYPY_CACHE_DIR": f"{cache}/mypy", "RUFF_CACHE_DIR": f"{cache}/ruff"}
    variables["PYTEST_ADDOPTS"] = "-o cache_dir=$REMIT_CACHE/pytest"
    if is_closed(".m2") and " " not in cache:
        variables["MAVEN_OPTS"] = f"-Dmaven.repo.local={cache}/maven"
    return variables | {"REMIT_CACHE": cache}


def link_granted_caches(cache: str, reach: PathRules) -> None:
    """Let a tool that looks in $XDG_CACHE_HOME find what the grant gives it in ~/.cache, such as a model."""
    permissions = reach.confinement.authority.permissions
    usual = os.path.join(reach.confinement.authority.user_home, ".cache")
    granted = (each for each in (*permissions.read, *permissions.write) if within(each, usual))
    for path in outermost(path for each in granted for path in (matching(each) if is_pattern(each) else [each])):
        link = cache + path.removeprefix(usual)
        # An earlier run may have left a link on the way.
        if path != usual and os.path.realpath(folder := os.path.dirname(link)) == folder:
            with suppress(OSError):
                os.makedirs(folder, exist_ok=True)
                if os.path.lexists(link) and not os.path.islink(link):
                    os.rename(link, f"{link}.{os.urandom(4).hex()}")
                os.symlink(path, link)
