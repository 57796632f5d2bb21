"""Heuristics that tell the accesses that a job needs from those that programs try in passing and do without.

A refusal of the second kind is *incidental*: it does not count against a run's success.
"""

import os
import re
from collections.abc import Callable
from typing import Protocol

from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.paths import entry_towards, is_within, is_within_any, list_entries, parents

_CACHES = re.compile(
    r"/(?:__pycache__|\.pytest_cache|pytest-cache-files-[^/]*|\.hypothesis|node_modules/\.cache)(?:/|$)"
    r"|/\.git/opencode$"  # where OpenCode notes its name for a repository
    r"|^/(?:tmp/hsperfdata_|tmp/\.java_pid|var/cache/fontconfig|usr/lib/chromium/extensions$)"
)
_CACHE_SUBSTRINGS = ("cache", ".hypothesis", "opencode", "hsperfdata", ".java_pid", "chromium")
"""Every path that `_CACHES` matches contains one of these, which are far quicker to search for."""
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
"""Settings in the home folder that many programs look for.

Without one they do the same work, or fail loudly. Any other hidden file may silently change what a program does.
"""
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
_BROWSER_VENDOR_HOSTS = re.compile(
    r"(?:(?:accounts|clients\d|android\.clients|mtalk|www)\.google\.com|www\.gstatic\.com|[\w.-]+\.gvt\d\.com"
    r"|(?:update|clientservices|safebrowsing|content-autofill|[\w-]+-pa)\.googleapis\.com"
    r"|[\w.-]+\.(?:services\.mozilla\.com|mozilla\.net|firefox\.com))(?::\d+)?"
)
_ARCHIVERS = ("tar", "bsdtar", "borg", "restic", "kopia", "duplicity")
_SCRIPT_LANGUAGES = ("python", "pypy", "perl", "ruby", "php")
"""In these, a glob silently finds nothing in a folder that cannot be listed."""
_PYTHON_OPTION_FOR_CODE = re.compile(r"-$|-[^-WX]*[cm]")
_PYTHON_OPTION_BEFORE_A_VALUE = re.compile(r"-[^-WX]*[WX]|--check-hash-based-pycs")
_BUNDLERS = ("node", "esbuild", "bun", "deno", "opencode", "opencode.exe")
_BUILD_TOOLS = ("make", "javac")
_SEARCH_TOOLS = ("rg", "fd", "fdfind", "ag")
_SHELLS = ("sh", "dash", "bash", "zsh", "ksh", "ash", "fish")
_SYSTEM_STATE_FOLDERS = ("/run", "/var/cache", "/var/lib", "/etc")
_SQLITE_HEADER = b"SQLite format 3\0"
_READ_ONLY_GIT_COMMANDS = ("status", "diff", "describe")
_GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree")


class CallingProcess(Protocol):
    """The process that made a system call."""

    thread: int

    def command_line(self) -> list[str]: ...

    def program(self) -> str:
        """Return the file name of its executable. For a script, that is the interpreter."""

    def argument_paths(self) -> set[str]:
        """Return the resolved paths that its command-line arguments would name."""

    def working_folder(self) -> str: ...


def is_cache(path: str) -> bool:
    """Whether the path is in a well-known cache, where a write is neither a refusal to list nor a change to undo."""
    return any(word in path for word in _CACHE_SUBSTRINGS) and bool(_CACHES.search(path))


def is_home_cache(path: str, path_rules: PathRules) -> bool:
    """Whether the path is in a cache or history file that tools keep in the home folder."""
    return any(is_within(path, home) and _HOME_CACHES.match(path, len(home) + 1) for home in path_rules.homes)


def is_cache_write(path: str, path_rules: PathRules, *, removes: bool = False) -> bool:
    """Whether a write only adds to a cache in the home folder.

    A job that clears a cache, or rewrites a file in one, is doing its real work.
    """
    is_rewritten = "/.cache/" in path and "/fontconfig/" not in path and os.path.isfile(path)
    return is_home_cache(path, path_rules) and not (removes or is_rewritten)


def is_name_service(socket: str) -> bool:
    """Whether the C library tries this socket to look up users or hosts, and then falls back on files."""
    return bool(_NAME_SERVICES.search(socket))


def is_browser(caller: CallingProcess) -> bool:
    """Whether the caller is a web browser, which tries every service of the desktop as it starts."""
    return caller.program().startswith(_BROWSERS)


def is_browser_vendor_host(target: str) -> bool:
    """Whether a browser contacts this host by itself, for updates and the like."""
    return bool(_BROWSER_VENDOR_HOSTS.fullmatch(target))


def is_shell(caller: CallingProcess) -> bool:
    return caller.program() in _SHELLS


def is_python(caller: CallingProcess) -> bool:
    return caller.program().startswith(("python", "pypy"))


def is_interpreter(caller: CallingProcess) -> bool:
    return caller.program().startswith((*_SCRIPT_LANGUAGES, "node"))


def is_named_by_job(path: str, caller: CallingProcess) -> bool:
    """Whether the job itself named the path. A shell opens nothing else, and other programs get it as an argument."""
    return is_shell(caller) or is_within_any(path, caller.argument_paths() - {"/"})


def is_archiver_traversal(folder: str, path_rules: PathRules, caller: CallingProcess) -> bool:
    """Whether an archiver opens the folder only to reach a granted path inside it, which it cannot do otherwise."""
    names = {caller.program(), *map(os.path.basename, caller.command_line()[:2])}
    if (
        names.isdisjoint(_ARCHIVERS)
        or is_within(folder, path_rules.remit_home)
        or not path_rules.leads_to_grant(folder)
    ):
        return False
    return any(is_within(path, folder) for path in caller.argument_paths())


def is_bundler(caller: CallingProcess) -> bool:
    """Whether the caller is a JavaScript tool that lists every folder up to the root to resolve an import."""
    return caller.program() in _BUNDLERS


def is_commonly_probed(path: str, path_rules: PathRules) -> bool:
    """Whether programs try to read this path unasked: common settings, system state, or a project's marker files."""
    home = next((folder for folder in path_rules.homes if is_within(path, folder)), None)
    if home and (_COMMON_SETTINGS.match(path, len(home) + 1) or is_home_cache(path, path_rules)):
        return True
    if not home and is_within_any(path, _SYSTEM_STATE_FOLDERS):
        return True
    shared_ancestor = next((folder for folder in parents(path) if path_rules.leads_to_grant(folder)), "/")
    name = os.path.basename(entry_towards(path, shared_ancestor))
    return bool(_PROJECT_FILES.fullmatch(name))


def is_incidental_read(path: str, path_rules: PathRules, caller: CallingProcess, *, is_listing: bool) -> bool:
    """Whether the program reads the path of its own accord, and not because the job needs it."""
    if is_commonly_probed(path, path_rules):
        return not _narrows_a_search(path, caller)
    if not os.path.isdir(path):
        return False
    if not is_listing:
        return True
    if caller.program().startswith(_SCRIPT_LANGUAGES):
        return is_python(caller) and _is_searched_for_modules(path, path_rules, caller)
    # Many tools look through the folders above their own, but few list their own unless that is their work.
    return path_rules.leads_to_grant(path) and (path != caller.working_folder() or _searches_own_folder(caller))


def _narrows_a_search(path: str, caller: CallingProcess) -> bool:
    """Whether the file tells a search tool what to leave out, so that the tool would find more without it."""
    folder, name = os.path.split(path)
    applies = name != ".gitignore" or os.path.lexists(f"{folder}/.git")
    return caller.program() in _SEARCH_TOOLS and name.endswith("ignore") and name.startswith(".") and applies


def _searches_own_folder(caller: CallingProcess) -> bool:
    """Whether the caller lists its working folder in passing, for sources that it may not need."""
    compiles_java = caller.program() == "java" and any(word.endswith(".java") for word in caller.command_line())
    return compiles_java or is_bundler(caller) or caller.program() in _BUILD_TOOLS


def reads_python_from_input(caller: CallingProcess) -> bool:
    """Whether the caller is a Python whose code is not in its arguments, as with a here-document."""
    return is_python(caller) and _find_python_source(caller.command_line()[1:]) == "-"


def _is_searched_for_modules(folder: str, path_rules: PathRules, caller: CallingProcess) -> bool:
    """Whether the folder seems to be on Python's sys.path, which its first import lists."""
    if not path_rules.is_too_broad(folder):
        return _has_python_modules(folder) or folder == caller.working_folder()
    if not (script := _find_python_source(caller.command_line()[1:])).startswith("-"):
        return folder == os.path.dirname(os.path.realpath(os.path.join(caller.working_folder(), script)))
    return folder == caller.working_folder()


def _find_python_source(arguments: list[str]) -> str:
    """Return the script that Python's arguments name, or the option for a module or a command, or `-` for its input."""
    words = iter(arguments)
    for word in words:
        if not word.startswith("-") or _PYTHON_OPTION_FOR_CODE.match(word):
            return word
        if _PYTHON_OPTION_BEFORE_A_VALUE.fullmatch(word):
            next(words, None)
    return "-"


def _has_python_modules(folder: str) -> bool:
    return any(
        entry.name.endswith(".py") or os.path.exists(f"{entry.path}/__init__.py") for entry in list_entries(folder)
    )


def is_sqlite_database(path: str) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb", buffering=0) as file:
        return file.read(len(_SQLITE_HEADER)) == _SQLITE_HEADER


def is_optional_git_write(path: str, command_line: Callable[[], list[str]], *, is_touch_or_link: bool) -> bool:
    """Whether this is a write that git tries and can do without.

    git hard-links objects where it can, and copies them otherwise. Even its read-only commands refresh the index.
    """
    if not path.endswith("/index.lock"):
        return is_touch_or_link and "git/objects/" in path
    return find_git_subcommand(command_line()[1:]) in _READ_ONLY_GIT_COMMANDS


def find_git_subcommand(arguments: list[str]) -> str:
    """Return the word, such as `status`, that says what git is to do. Empty if there is none."""
    words = iter(arguments)
    for word in words:
        if word in _GIT_OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif not word.startswith("-"):
            return word
    return ""
