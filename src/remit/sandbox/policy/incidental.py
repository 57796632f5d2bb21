"""Tells what a job asked for from what programs try in passing and do without."""

import os
import re
from collections.abc import Callable
from typing import Protocol

from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import entries, entry_towards, parents, within, within_any

_CACHES = re.compile(
    r"/(?:__pycache__|\.pytest_cache|pytest-cache-files-[^/]*|\.hypothesis|node_modules/\.cache)(?:/|$)"
    r"|/\.git/opencode$"  # where OpenCode notes its name for a repository
    r"|^/(?:tmp/hsperfdata_|tmp/\.java_pid|var/cache/fontconfig|usr/lib/chromium/extensions$)"
)
_IN_EVERY_CACHE = ("cache", ".hypothesis", "opencode", "hsperfdata", ".java_pid", "chromium")
"""One of these is in each of those paths, and is far quicker to look for."""
_HOME_CACHES = re.compile(
    r"\.(?:cache|fontconfig|pki|wget-hsts|lesshst|\w+_history|local/share/(?:pki|applications))(?:/|$)"
)
"""Tools that ignore $XDG_CACHE_HOME try these in the home folder."""
_COMMON_SETTINGS = re.compile(
    r"\.(?:gitconfig|gitattributes|netrc|npmrc|npm|yarnrc[.\w]*|node_\w+|pip|pydistutils\.cfg|local/lib/python[\d.]+"
    r"|inputrc|editrc|terminfo|fonts[.\w]*|icons|themes|Xauthority|Xdefaults|hotspotrc|hotspot_compiler|java"
    r"|config/(?:git|pip|fontconfig|user-dirs\.dirs|[\w-]*mimeapps\.list|gtk-[\d.]+|dconf|pulse|chromium|google-chrome)"
    r"|local/share/(?:fonts|mime|icons|flatpak|glib-2\.0|vulkan))(?:/|$)"
)
"""Many programs try these in the home folder, and do the same work or fail aloud. Any other may change the work."""
_PROJECT_FILES = re.compile(
    r"package(?:-lock)?\.json|node_modules|[jt]sconfig[\w.-]*\.json|pnpm-workspace\.yaml|Cargo\.toml|go\.(?:mod|work)"
    r"|(?:pyproject|uv|ruff|rust-toolchain|rustfmt)\.toml|setup\.cfg|(?:tox|pytest|mypy)\.ini|Gemfile"
    r"|\.(?:git|hg|\w*ignore|editorconfig|\w+-version|tool-versions|nvmrc|cargo|browserslistrc)"
)
"""Tools look for these in every folder above their own, to find the root of a project."""
_NAME_SERVICES = re.compile(
    r"/nscd/|/systemd/(?:userdb|resolve)/|/sss/pipes/|/nslcd/|/winbindd?/|/avahi-daemon/socket$|/gssproxy|\.kcm-socket$"
)
_BROWSERS = ("chrom", "headless_shell", "firefox")
_BROWSERS_HOSTS = re.compile(
    r"(?:(?:accounts|clients\d|android\.clients|mtalk|www)\.google\.com|www\.gstatic\.com|[\w.-]+\.gvt\d\.com"
    r"|(?:update|clientservices|safebrowsing|content-autofill|[\w-]+-pa)\.googleapis\.com"
    r"|[\w.-]+\.(?:services\.mozilla\.com|mozilla\.net|firefox\.com))(?::\d+)?"
)
_ARCHIVERS = ("tar", "bsdtar", "borg", "restic", "kopia", "duplicity")
_SCRIPT_LANGUAGES = ("python", "pypy", "perl", "ruby", "php")
"""A glob of theirs finds nothing in a folder that it cannot list, and says no more."""
_BUNDLERS = ("node", "esbuild", "bun", "deno")
_SHELLS = ("sh", "dash", "bash", "zsh", "ksh", "ash", "fish")
_STATE_OF_THE_SYSTEM = ("/run", "/var/cache", "/var/lib", "/etc")
_SQLITE = b"SQLite format 3\0"
_LOOKING = ("status", "diff", "describe")
_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree")


class Caller(Protocol):
    """The process that made a call."""

    thread: int

    def command_line(self) -> list[str]: ...

    def program(self) -> str:
        """The name of the file that it executes: for a script, that of its interpreter."""

    def named_paths(self) -> set[str]:
        """Where the words of its command line lead."""

    def working_folder(self) -> str: ...


def is_cache(path: str) -> bool:
    """Whether a write there is neither a refusal to list nor a change to undo."""
    return any(word in path for word in _IN_EVERY_CACHE) and bool(_CACHES.search(path))


def is_home_cache(path: str, reach: PathRules) -> bool:
    return any(within(path, home) and _HOME_CACHES.match(path, len(home) + 1) for home in reach.homes)


def is_cache_write(path: str, reach: PathRules, *, removes: bool = False) -> bool:
    """Whether it only adds to a cache in the home. A job that clears one, or keeps its state there, is at its work."""
    is_rewritten = "/.cache/" in path and "/fontconfig/" not in path and os.path.isfile(path)
    return is_home_cache(path, reach) and not (removes or is_rewritten)


def is_name_service(socket: str) -> bool:
    """Whether the C library tries this socket to look up users or hosts, and then falls back on files."""
    return bool(_NAME_SERVICES.search(socket))


def is_browser(caller: Caller) -> bool:
    """A browser greets every service of the desktop as it starts."""
    return caller.program().startswith(_BROWSERS)


def is_browsers_own_host(target: str) -> bool:
    """Whether a browser calls this host of its maker's by itself, for updates and such."""
    return bool(_BROWSERS_HOSTS.fullmatch(target))


def is_shell(caller: Caller) -> bool:
    return caller.program() in _SHELLS


def is_asked_for(path: str, caller: Caller) -> bool:
    """Whether the job itself named the path: a shell opens nothing else, and other programs are given it."""
    return is_shell(caller) or within_any(path, caller.named_paths() - {"/"})


def is_way_in(folder: str, reach: PathRules, caller: Caller) -> bool:
    """Whether an archiver opens the folder only to reach a granted path inside. It cannot do without."""
    names = {caller.program(), *map(os.path.basename, caller.command_line()[:2])}
    if names.isdisjoint(_ARCHIVERS) or within(folder, reach.remit_home) or not reach.leads_to_grant(folder):
        return False
    return any(within(path, folder) for path in caller.named_paths())


def is_bundler(caller: Caller) -> bool:
    """It lists every folder up to the root, to resolve an import."""
    return caller.program() in _BUNDLERS


def is_looked_for(path: str, reach: PathRules) -> bool:
    """Whether programs try to read this of their own accord: common settings, or what marks the root of a project."""
    home = next((each for each in reach.homes if within(path, each)), None)
    if home and (_COMMON_SETTINGS.match(path, len(home) + 1) or is_home_cache(path, reach)):
        return True
    if not home and within_any(path, _STATE_OF_THE_SYSTEM):
        return True
    above = next((each for each in parents(path) if reach.leads_to_grant(each)), "/")
    name = os.path.basename(entry_towards(path, above))
    return bool(_PROJECT_FILES.fullmatch(name))


def is_probe(path: str, reach: PathRules, caller: Caller, *, is_listing: bool) -> bool:
    """Whether the program reads there of its own accord, and not for the job."""
    if is_looked_for(path, reach):
        return True
    if not os.path.isdir(path):
        return False
    if not is_listing:
        return True
    if caller.program().startswith(_SCRIPT_LANGUAGES):
        return caller.program().startswith(("python", "pypy")) and _is_searched_for_modules(path, reach, caller)
    return reach.leads_to_grant(path)


def _is_searched_for_modules(folder: str, reach: PathRules, caller: Caller) -> bool:
    """Each import lists every folder on sys.path, and one that it needed would fail aloud."""
    if not reach.is_wide(folder):
        return _holds_modules(folder) or folder == caller.working_folder()
    if scripts := [os.path.dirname(path) for path in caller.named_paths() if os.path.isfile(path)]:
        return folder in scripts
    return folder == caller.working_folder()


def _holds_modules(folder: str) -> bool:
    return any(each.name.endswith(".py") or os.path.exists(f"{each.path}/__init__.py") for each in entries(folder))


def is_database(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb", buffering=0) as file:
        return file.read(len(_SQLITE)) == _SQLITE


def is_gits_habit(path: str, command_line: Callable[[], list[str]], *, is_slight: bool) -> bool:
    """git links objects where it can, and copies them otherwise. Even when it only looks, it refreshes its index."""
    if not path.endswith("/index.lock"):
        return is_slight and "git/objects/" in path
    words = iter(command_line()[1:])
    for word in words:
        if word in _OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word in _LOOKING
    return False
