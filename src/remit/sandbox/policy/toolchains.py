"""Finds what the programs on a PATH need to read, so that a tool which works in a terminal works in a run."""

import os
from collections.abc import Iterator

from remit.model.request import Authority
from remit.sandbox.policy.paths import (
    is_within,
    is_within_any,
    list_entries,
    outermost,
    parents,
    real_path,
    symlinks_in_path,
)
from remit.sandbox.policy.system import KERNEL_FOLDERS, SystemPaths, home_folders

_SOFTWARE = ("bin", "sbin", "lib", "lib64", "libexec", "include", "share")
_CONDA = (*_SOFTWARE, "condabin", "conda-meta", "ssl", "etc", "compiler_compat")
_VERSION_MANAGER = ("bin", "shims", "libexec", "plugins", "versions", "version", "pyenv.d", "rbenv.d", "nodenv.d")

_INSTALLATIONS = {
    "pyvenv.cfg": (*_SOFTWARE, "pyvenv.cfg"),
    "conda-meta": _CONDA,
    "libexec/pyenv": _VERSION_MANAGER,
    "libexec/rbenv": _VERSION_MANAGER,
    "libexec/nodenv": _VERSION_MANAGER,
    "shims/../installs": ("bin", "shims", "lib", "libexec", "plugins", "installs"),  # asdf and mise
    "Cellar": (*_SOFTWARE, "Cellar", "opt", "Frameworks", "etc/ca-certificates", "etc/openssl@3"),
    "pkg/tool": ("bin", "pkg", "src", "lib", "api", "go.env", "VERSION"),
    "lib/jvm.cfg": (*_SOFTWARE, "conf", "jmods", "release"),
    "lib/node_modules": _SOFTWARE,
    "lib/rustlib": _SOFTWARE,
    "lib/ruby": _SOFTWARE,
    "lib/perl5": _SOFTWARE,
}
"""For each marker file that identifies a kind of installation, the parts to allow.

Never the whole installation, since settings and tokens lie beside those parts.
"""

_NEVER_WHOLE = ("/opt", "/tmp", "/var", "/run", "/private", "/private/tmp", "/private/var", "/Applications", "/Library")
"""Folders that hold much else besides a toolchain, and so are never granted as one."""
_NEVER_WHOLE_IN_HOME = (".local", ".local/share", ".config", ".cache", "Library", "Library/Application Support")
_RUSTUP = ("toolchains", "settings.toml", "update-hashes", "downloads", "tmp")  # it stops if one is not there


def find_toolchains(path: str, user_home: str, remit_home: str, program: str | None = None) -> tuple[str, ...]:
    """Return the resolved paths that the programs on `path` need, and then the symlinks that lead to those.

    The symlinks grant nothing in themselves. `program` is the full path of one more program, which need not be on the
    PATH.
    """
    homes = home_folders(user_home)
    system = [real_path(folder) for folder in SystemPaths().folders]
    barred = [*system, *KERNEL_FOLDERS, real_path(remit_home)]
    shared = {os.path.join(home, name) for home in homes for name in _NEVER_WHOLE_IN_HOME}
    shared.update(homes, (parent for home in homes for parent in parents(home)), _NEVER_WHOLE)

    def is_safe(resolved: str) -> bool:
        return resolved not in shared and not is_within_any(resolved, barred)

    folders = [folder for folder in dict.fromkeys(path.split(":")) if os.path.isabs(folder) and os.path.isdir(folder)]
    wanted = {
        need for folder in folders for need in _paths_for_folder(folder, user_home, system) if os.path.exists(need)
    }
    if program:
        wanted.update(filter(os.path.exists, _paths_for_program(program, real_path(program), user_home)))
    found = outermost(filter(is_safe, map(real_path, wanted)))
    links = {link for need in wanted if is_within_any(real_path(need), found) for link in symlinks_in_path(need)}
    return (*found, *sorted(link for link in links if not is_within_any(link, (*found, *barred))))


def toolchain_variables(authority: Authority) -> dict[str, str]:
    """Return the variable that tells rustup where its home is, which the approver may have moved."""
    settings = (path.rpartition("/")[0] for path in authority.toolchains if path.endswith("/settings.toml"))
    home = next((folder for folder in settings if f"{folder}/toolchains" in authority.toolchains), None)
    return {"RUSTUP_HOME": home} if home else {}


def _paths_for_folder(folder: str, user_home: str, system: list[str]) -> Iterator[str]:
    """Yield the paths that the programs in one folder of the PATH need."""
    yield folder
    real = real_path(folder)
    if not is_within_any(real, system):
        yield from _installation_parts(real, user_home)
    for entry in list_entries(real):
        if entry.name == "rustup":
            rustup_home = os.environ.get("RUSTUP_HOME") or os.path.join(user_home, ".rustup")
            yield from (os.path.join(rustup_home, part) for part in _RUSTUP)
        if entry.is_symlink() and not is_within_any(target := real_path(entry.path), [real, *system]):
            yield from _paths_for_program(entry.path, target, user_home)


def _paths_for_program(link: str, target: str, user_home: str) -> Iterator[str]:
    """Yield the paths that one program needs. `link` is the name by which it is run, and `target` is the real file."""
    if not (os.path.isfile(target) and os.access(target, os.X_OK)):
        return
    yield link
    if "/node_modules/" in target:
        yield target.partition("/node_modules/")[0] + "/node_modules"
    yield from _installation_parts(os.path.dirname(target), user_home)


def _installation_parts(bin_folder: str, user_home: str) -> Iterator[str]:
    """Yield the parts of the installation that a folder of programs belongs to."""
    prefix, name = os.path.split(bin_folder)
    if name == ".bin" and os.path.basename(prefix) == "node_modules":
        yield prefix
    if name not in ("bin", "sbin", "shims", "condabin"):
        return
    libraries = [
        entry.path for entry in list_entries(os.path.join(prefix, "lib")) if entry.name.startswith(("python", "pypy"))
    ]
    if prefix in (real_path(user_home), real_path(os.path.join(user_home, ".local"))):
        yield from (os.path.join(library, "site-packages") for library in libraries)  # pip install --user
        return
    parts = {part for marker, parts in _INSTALLATIONS.items() if os.path.exists(f"{prefix}/{marker}") for part in parts}
    if any(os.path.exists(os.path.join(library, "os.py")) for library in libraries) or _is_unpacked_release(prefix):
        parts.update(_SOFTWARE)
    yield from (os.path.join(prefix, part) for part in parts)
    if (base := _base_interpreter(prefix)) and not _base_interpreter(os.path.dirname(real_path(base))):
        yield base
        yield from _installation_parts(real_path(base), user_home)


def _is_unpacked_release(prefix: str) -> bool:
    return is_within(prefix, "/opt") and prefix != "/opt" and not os.path.exists(os.path.join(prefix, ".git"))


def _base_interpreter(prefix: str) -> str | None:
    """Return the folder of the interpreter that a virtual environment was made from, or None if `prefix` is not one."""
    try:
        with open(os.path.join(prefix, "pyvenv.cfg"), errors="replace") as file:
            settings = [line.partition("=") for line in file.read(10_000).splitlines()]
    except OSError:
        return None
    home = next((value.strip() for key, _, value in settings if key.strip() == "home"), "")
    return home if os.path.isabs(home) and os.path.basename(home) == "bin" else None
