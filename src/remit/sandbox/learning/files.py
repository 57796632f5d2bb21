"""Collects the paths that a grant would need for a traced run's reads and writes."""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os
import re
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from string import digits
from typing import NamedTuple

from remit.model.access.permissions import can_be_created, is_pattern
from remit.sandbox.access_recorder import Write, WriteKind
from remit.sandbox.learning.caches import CacheUse
from remit.sandbox.learning.credential_files import find_credential_path
from remit.sandbox.learning.job_text import JobText
from remit.sandbox.learning.obstacles import CannotLearn, quote_path
from remit.sandbox.learning.path_set import PathSet
from remit.sandbox.learning.stable_paths import ProposalRules, find_stable_path
from remit.sandbox.learning.traced_call import OnResult
from remit.sandbox.policy.incidental import (
    CallingProcess,
    is_browser,
    is_bundler,
    is_cache,
    is_incidental_read,
    is_name_service,
    is_named_by_job,
    is_optional_git_write,
    is_python,
    is_shell,
    is_sqlite_database,
)
from remit.sandbox.policy.listings import ScriptListings, find_glob_patterns, list_spellings
from remit.sandbox.policy.path_rules import Access, why_ungrantable
from remit.sandbox.policy.paths import entry_towards, is_within, is_within_any, matches_pattern
from remit.sandbox.policy.suggested_paths import suggest_read_path, suggest_write_path
from remit.sandbox.policy.system import KERNEL_FOLDERS, SHARED_MEMORY, SHARED_TEMP, TEMP

PRIVATE_TEMP = (os.path.realpath(TEMP), os.path.realpath(SHARED_MEMORY))
"""The folders of which bubblewrap gives each task its own."""

_MOST_REMEMBERED = 5000
_MOST_CREDENTIALS = 50
_SETTINGS_NAME = re.compile(r"^\.|rc$|\.(?:conf|cfg|cnf|ini|toml|ya?ml|json|env|properties)$|^(?:config|settings)")
_SCRIPT_NAME = re.compile(r"\.(?:sh|bash|py|pl|rb|php|[cm]?js|ts|lua|R|awk|sql)$|/[Mm]akefile$")
_SQLITE_SIDE_FILE = re.compile(r"-(?:journal|wal|shm|mj\w+)$")
_SQL_THAT_WRITES = re.compile(
    r"\b(?:(?:insert|replace)\s+(?:or\s+\w+\s+)?into|delete\s+from|update\s+\S+\s+set)\b", re.I
)
_REMOVES_A_FOLDER = re.compile(r"\brm\s+-\w*[rR]|\b(?:rmSync|rmtree|rimraf|remove_tree|rm_rf?)\b")


class _TempEntry(NamedTuple):
    """A file or folder that the run made directly in /tmp or /dev/shm."""

    grant: str | None
    """The write path that it needs in the machine's folder. None if it would be made in $TMPDIR."""
    is_product: bool
    """Whether it is the job's own doing, which others may look for, and not some tool's."""


class FileNeeds:
    """The read and write paths that a run needs, beyond what every run has. Methods raise CannotLearn."""

    def __init__(self, rules: ProposalRules, text: JobText, cache_places: Sequence[str]) -> None:
        self.reads, self.writes = PathSet(rules), PathSet(rules)
        self.temp_writes = PathSet(rules)
        """Further write paths, for a run that does not get a /tmp of its own."""
        self.credentials: set[str] = set()
        self._rules, self._text = rules, text
        self._caches = CacheUse(rules, text, cache_places, self._add_read)
        self._temp_entries: dict[str, _TempEntry] = {}
        self._names_in_tmpdir: deque[str] = deque(maxlen=50)
        """The latest random names in /tmp that a confined run would have made in $TMPDIR."""
        self._looked_for: dict[str, bool] = {}
        """Paths that matter if they exist in the end, and whether the job would have read each as its input."""
        self._listed_for_imports: set[str] = set()
        self._script_listings = ScriptListings(rules)
        self._listed_by_scripts: set[str] = set()
        self._searches_for_packages = False
        """Whether Python has loaded importlib.metadata, whose listings look like a script's own."""
        self._globs: set[str] = set()
        """The patterns by which the job has searched broad folders."""
        self._checked_files: set[str] = set()
        """The paths that the run asked after, of those whose names the job spells out."""
        self._own_files: set[str] = set()
        """The files that the run made, under names that the job spells out."""

    def record_program(self, path: str) -> None:
        """Record the execution of a program or a script."""
        if not is_within_any(path, ("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec", "/bin", "/sbin")):
            self._text.add_script(path)
        if self._needs_read(path):
            self._add_read(path)

    def record_read(self, path: str, caller: CallingProcess, *, as_folder: bool) -> None:
        """Record that a file or folder was opened for reading."""
        if _SCRIPT_NAME.search(path) and not path.startswith("/usr/") and is_named_by_job(path, caller):
            self._text.add_script(path)
        self._searches_for_packages |= "/importlib/metadata/" in path or "/importlib_metadata/" in path
        if not self._needs_read(path) or self._caches.record(path, caller, writes=False):
            return
        if not os.path.isdir(path):
            if not (is_name_service(path) or is_within_any(path, self._rules.system.network_files)):
                self._add_read(path, is_named=is_named_by_job(path, caller))
        # A folder that is listed is recorded then. Otherwise it is opened only to reach, lock or flush what is in it.
        elif caller.program() == "flock" and not self._rules.is_too_broad(path):
            self._add_read(path)
        elif (
            as_folder
            and self._rules.is_too_broad(path)
            and self._script_listings.is_by_script(path, caller, self._text.text)
        ):
            self._listed_by_scripts.add(path)

    def record_listing(self, folder: str, caller: CallingProcess) -> None:
        rules = self._rules
        if folder not in SHARED_TEMP and (
            not self._needs_read(folder) or self._caches.record(folder, caller, writes=False)
        ):
            return
        is_named = is_named_by_job(folder, caller)
        is_meant = is_named or folder in self._listed_by_scripts
        is_surely_meant = is_named or (is_meant and not self._searches_for_packages)
        if not rules.is_too_broad(folder):
            self._add_read(folder, is_named=is_named)
        elif not is_meant and is_bundler(caller) and is_within(caller.working_folder(), folder):
            return
        elif patterns := self._find_globs(folder, caller, is_meant=is_meant):
            self._globs.update(patterns)
            # The sandbox takes a glob in a temporary folder to mean a write, and a read path must match something.
            for pattern in patterns:
                (self.writes if folder in SHARED_TEMP else self.reads).add(pattern)
        elif not is_surely_meant and is_incidental_read(folder, rules, caller, is_listing=True):
            self._listed_for_imports.add(folder)
        elif not rules.is_never_proposed(folder):
            self._add_read(folder, is_named=is_named)
        elif folder not in SHARED_TEMP:
            raise CannotLearn(self._describe_too_wide("goes through", folder))

    def record_lookup(self, path: str, caller: CallingProcess, *, was_opened: bool) -> None:
        """Record that the run asked after a path, or tried in vain to open it. Either may lead to a read next time."""
        if len(self._looked_for) >= _MOST_REMEMBERED or path.startswith(("/proc/", "/sys/")):
            return
        if not self._needs_read(path) or self._caches.contains(path):
            return
        folder, name = os.path.split(path)
        if len(self._checked_files) < _MOST_REMEMBERED and self._text.mentions(name):
            self._checked_files.add(path)
        if name.endswith(".py") and is_python(caller) and os.path.isfile(path):
            self._record_import(path, caller)
        is_tested = is_shell(caller) or caller.program() in ("test", "[")
        is_argument = not is_tested and path in caller.argument_paths()
        if is_tested and not was_opened:
            # A shell also looks at each match of a glob, and along the PATH.
            if self._text.mentions(name) or _SETTINGS_NAME.search(name):
                self._looked_for.setdefault(path, False)
        elif (is_tested or is_argument) and not os.path.lexists(path):
            self._looked_for[path] = caller.program() not in ("mkdir", "rm", "touch")
        elif is_argument:
            if folder in PRIVATE_TEMP:  # where a task's own /tmp would hide it
                self._looked_for.setdefault(path, False)
        elif _SETTINGS_NAME.search(name) and not is_named_by_job(path, caller) and caller.program() != "ls":
            self._looked_for.setdefault(path, False)

    def record_intended_write(self, path: str, caller: CallingProcess) -> None:
        """Record a path or a glob that a program is meant to change, whether or not it does so in this run."""
        folder, name = os.path.split(path)
        if not (os.path.isdir(folder) and os.access(path if os.path.isdir(path) else folder, os.W_OK)):
            return
        if is_pattern(path) and not self._rules.is_too_broad(folder):
            path = folder
        elif is_pattern(path) and not name.strip("*."):
            return
        if self._is_free_to_write(path) or self._rules.is_too_broad(path) or self._is_in_own_temp(path):
            return
        if is_pattern(path):
            self.writes.add(os.path.join(folder, re.sub(r"(?:\[[^\]]*\]|[*?])+", "*", name)))
        elif os.path.isdir(path):
            self._add_write(path)
        elif grant := suggest_write_path(self._rules, path):
            if grant == path and can_be_created(path) and not os.path.lexists(path):
                grant = f"{path}*"  # it may be a folder, which cannot be removed if it is granted by its name
            elif self._is_one_named_file(path, caller):
                grant = path
            is_temp = folder in PRIVATE_TEMP
            self.temp_writes.add(grant) if is_temp else self._add_write(grant)

    def check_new_pipe(self, path: str) -> None:
        """Refuse a named pipe that could be granted only by its name, since the sandbox opens only files that way."""
        if self._rules.is_too_broad(folder := os.path.dirname(path)) and folder not in PRIVATE_TEMP:
            raise CannotLearn(f"It makes the named pipe {quote_path(path)}, which needs a folder of the job's own.")

    def plan_lock(self, path: str, caller: CallingProcess) -> OnResult | None:
        """Plan for a file that is opened only to be read, but that a later run may have to create."""
        return self.plan_writes([Write(WriteKind.TOUCH, path)], caller) if self._needs_read(path) else None

    def plan_writes(self, writes: Sequence[Write], caller: CallingProcess, *, opens: bool = False) -> OnResult | None:
        """Return the function that records these writes, if the call that is about to make them succeeds.

        `opens` says that the call opens a file, so that what it creates is not a link, a pipe or a socket.
        """
        steps = [
            step
            for write in writes
            for path in filter(None, (write.path, write.destination))
            if (step := self._plan_write(write, path, caller, opens=opens))
        ]

        def on_result(result: int) -> None:
            for step in steps if result >= 0 else ():
                step()

        return on_result if steps else None

    def record_redirection(self, path: str) -> None:
        """Record a file to which the task's own command redirects, perhaps in a branch that this run did not take."""
        if self.is_missing_write(path := os.path.realpath(path)) and not os.path.isdir(path):
            self._add_write(path, is_folder=False)

    def is_missing_write(self, path: str) -> bool:
        """Whether the account may write a resolved path, and a confined run could not without one more grant."""
        folder = os.path.dirname(path)
        return (
            os.path.isdir(folder)
            and os.access(path if os.path.exists(path) else folder, os.W_OK)
            and not (is_within_any(path, KERNEL_FOLDERS) or folder in PRIVATE_TEMP or self._is_in_own_temp(path))
            and not (self._is_free_to_write(path) or self._rules.is_too_broad(path) or is_pattern(path))
            and not why_ungrantable(path, self._rules.remit_home, write=True)
        )

    def finish(self) -> None:
        """Settle what depends on how the run left the files."""
        for entry, (grant, is_product) in self._temp_entries.items():
            if grant:
                (self.writes if is_product and os.path.lexists(entry) else self.temp_writes).add(grant)
        for path, is_input in self._looked_for.items():
            folder = os.path.dirname(path)
            if os.path.isfile(path) and os.access(path, os.R_OK) and self._needs_read(path):
                self._add_read(path)
            elif (
                is_input
                and not os.path.lexists(path)
                and os.path.isdir(folder)
                and not self._rules.is_too_broad(folder)
            ):
                self._add_read(folder) if self._needs_read(folder) else None
        for script in [path for path in self.reads if path.endswith(".py")]:
            if os.path.dirname(script) in self._listed_for_imports:
                self.reads.add(f"{script}*")  # a pattern lets Python list the folder, and find modules that come later
        for cache in self._caches.list_write_paths(self.reads.covers):
            self.writes.add(cache)

    def list_unused_paths(self) -> list[str]:
        """Return the paths that the job spells out and that exist, but that no grant so far would let it open."""
        spelt_out = map(os.path.realpath, self._text.list_paths(self._rules.confinement.authority.user_home))
        return [
            path
            for path in dict.fromkeys(spelt_out)
            if os.path.exists(path)
            and not (self._rules.is_too_broad(path) or why_ungrantable(path, self._rules.remit_home, write=False))
            and self._needs_read(path)
            and not any(is_within(granted, path) for granted in (*self.reads, *self.writes))
            and (os.path.isfile(path) or os.path.isdir(path))
        ]

    def _needs_read(self, path: str) -> bool:
        if path.startswith(("/usr/lib/", "/usr/share/")) or self._rules.access(path) >= Access.READ:
            return False
        if len(self.credentials) < _MOST_CREDENTIALS and find_credential_path(path) and os.path.lexists(path):
            self.credentials.add(path)
        return not (self.reads.covers(path) or self.writes.covers(path) or is_cache(path) or self._is_in_own_temp(path))

    def _is_free_to_write(self, path: str) -> bool:
        return self._rules.is_private(path) or is_cache(path) or self.writes.covers(path)

    def _is_in_own_temp(self, path: str) -> bool:
        return any(
            path.startswith(f"{temp}/") and entry_towards(path, temp) in self._temp_entries for temp in PRIVATE_TEMP
        )

    def _add_read(self, path: str, *, is_named: bool = False) -> None:
        if is_within(path, self._rules.remit_home) and is_named:
            raise CannotLearn("It reads Remit's own home, which no confined run may reach.")
        if grant := suggest_read_path(self._rules, path):
            grant = find_stable_path(grant, self._rules, self._text, is_folder=os.path.isdir(grant))
            if self._rules.is_never_proposed(grant):
                raise CannotLearn(self._describe_too_wide("reads", grant))
            self.reads.add(grant)

    def _add_write(self, grant: str, *, is_folder: bool | None = None) -> None:
        if problem := why_ungrantable(grant, self._rules.remit_home, write=True):
            raise CannotLearn(f"It writes where no grant can let it: {quote_path(problem)}")
        is_folder = os.path.isdir(grant) if is_folder is None else is_folder
        grant = find_stable_path(self._widen_to_glob(grant), self._rules, self._text, is_folder=is_folder)
        if self._rules.is_never_proposed(grant):
            raise CannotLearn(self._describe_too_wide("changes", grant))
        self.writes.add(grant)
        if grant.endswith("/.git") and self._needs_read(checkout := os.path.dirname(grant)):
            self._add_read(grant if self._rules.is_too_broad(checkout) else checkout)  # any file may change next

    def _plan_write(self, write: Write, path: str, caller: CallingProcess, *, opens: bool) -> Callable[[], None] | None:
        rules, removes = self._rules, write.kind in (WriteKind.REMOVE, WriteKind.MOVE, WriteKind.SWAP)
        if path in self._temp_entries and removes and path == write.path:
            return self._plan_temp_removal(path)
        is_own_file = write.kind is WriteKind.REMOVE and path in self._own_files  # such as a pid file
        is_granted = self.writes.covers(path) and (is_own_file or not (removes and path in self.writes))
        if is_granted or rules.is_private(path) or is_cache(path) or self._is_in_own_temp(path) or path in SHARED_TEMP:
            return None
        if is_optional_git_write(path, caller.command_line, is_touch_or_link=write.kind is WriteKind.LINK):
            return partial(self.record_read, path, caller, as_folder=False) if write.kind is WriteKind.LINK else None
        if self._caches.record(path, caller, writes=True):
            return None
        if write.kind is WriteKind.MAKE_FOLDER and rules.is_too_broad(
            path
        ):  # such as ~/.local, which is there next time
            return None
        if step := self._plan_database_write(write, path):
            return step
        is_random = write.has_random_name and not self._text.mentions(os.path.basename(path))
        grant = suggest_write_path(
            rules,
            path,
            changes_entry=removes,
            is_folder=write.kind is WriteKind.MAKE_FOLDER,
            is_symlink=write.is_symlink,
            has_random_name=is_random,
        )
        if (
            os.path.dirname(path) in PRIVATE_TEMP
            and not os.path.lexists(path)
            and len(self._temp_entries) < _MOST_REMEMBERED
        ):
            entry = self._describe_temp_entry(write, path, grant, caller, is_random=is_random)
            return partial(self._temp_entries.__setitem__, path, entry)
        if grant == path and write.kind is WriteKind.MAKE_FOLDER and self._is_numbered_at_run_time(path):
            grant = f"{path.rstrip(digits)}*" if rules.is_too_broad(folder := os.path.dirname(path)) else folder
        if grant == path and write.kind is WriteKind.MAKE_FOLDER and self._may_be_removed_later(caller):
            grant = f"{path}*"  # a folder that is granted by its name cannot be removed
        is_new_file = opens and write.kind is WriteKind.CREATE
        if grant == os.path.dirname(path) and is_new_file and self._keeps_name(path, caller):
            return partial(self._add_own_file, path)
        if not grant and is_random:
            grant = os.path.dirname(path)
        return partial(
            self._add_write, grant or path, is_folder=None if grant != path or os.path.lexists(path) else False
        )

    def _is_numbered_at_run_time(self, path: str) -> bool:
        """Whether a name ends with a number that the job adds to it, as in `snap$n`."""
        start = (name := os.path.basename(path)).rstrip(digits)
        return bool(start) and start != name and not self._text.mentions(name) and self._text.mentions(start)

    def _keeps_name(self, path: str, maker: CallingProcess) -> bool:
        """Whether later runs will use a new file under the same name, and so need nothing else in its folder."""
        is_numbered_next_time = maker.program() == "wget" and not is_named_by_job(path, maker)
        if is_numbered_next_time or not self._text.mentions(os.path.basename(path)):
            return False
        # A job that first looks for the file may move it aside on the nights when it is there.
        return not (path in self._checked_files and self._text.renames_a_file())

    def _add_own_file(self, path: str) -> None:
        self._own_files.add(path)
        self._add_write(path, is_folder=False)

    def _is_one_named_file(self, path: str, caller: CallingProcess) -> bool:
        """Whether the caller is an `rm` of a file that the job spells out, as in `rm -f job.pid`."""
        is_recursive = _REMOVES_A_FOLDER.search(" ".join(caller.command_line()))
        return caller.program() == "rm" and not is_recursive and self._text.mentions(os.path.basename(path))

    def _may_be_removed_later(self, maker: CallingProcess) -> bool:
        """Whether a job that makes a folder seems to clear it away first, on the nights when it is there."""
        return maker.program() != "mkdir" and bool(_REMOVES_A_FOLDER.search(self._text.text))

    def _plan_database_write(self, write: Write, path: str) -> Callable[[], None] | None:
        """Plan for SQLite, which opens any database for writing, and keeps a journal beside one that it changes."""
        database = _SQLITE_SIDE_FILE.sub("", path)
        if (database == path and write.kind is not WriteKind.OPEN_READ_WRITE) or not os.path.isfile(database):
            return None
        if not is_sqlite_database(database) and (database == path or os.path.getsize(database)):
            return None
        if database == path and not _SQL_THAT_WRITES.search(self._text.text):
            return partial(self.record_program, path)
        stable = find_stable_path(database, self._rules, self._text)
        return partial(self._add_write, stable if os.path.isdir(stable) else f"{stable.rstrip('*')}*", is_folder=True)

    def _describe_temp_entry(
        self, write: Write, path: str, grant: str | None, caller: CallingProcess, *, is_random: bool
    ) -> _TempEntry:
        folder, name = os.path.split(path)
        if folder != PRIVATE_TEMP[0] and write.kind is not WriteKind.MAKE_FOLDER and not is_named_by_job(path, caller):
            return _TempEntry(None, False)  # shared memory, which every run may make
        if name.startswith(tuple(self._names_in_tmpdir)):  # such as "$(mktemp).gz"
            return _TempEntry(None, False)
        if is_random:
            is_placed = f"{folder}/{name[:3]}" in self._text.text or folder in caller.argument_paths()
            if is_placed or caller.program() == "java":
                return _TempEntry(grant, False)
            self._names_in_tmpdir.append(name)
            return _TempEntry(None, False)
        is_meant = (
            is_named_by_job(path, caller) or self._text.mentions(name) or f"{folder}/{name[:3]}" in self._text.text
        )
        is_product = is_meant or (write.kind is not WriteKind.MAKE_FOLDER and not is_browser(caller))
        stable = find_stable_path(grant or path, self._rules, self._text)
        return _TempEntry(stable if is_product and not self._rules.is_never_proposed(stable) else None, is_product)

    def _plan_temp_removal(self, path: str) -> Callable[[], None]:
        grant = self._temp_entries[path].grant
        if grant == path:  # a folder needs a pattern, to be removed
            grant = suggest_write_path(self._rules, path, changes_entry=True)

        def forget_entry() -> None:
            self._temp_entries.pop(path, None)
            if grant:
                self.temp_writes.add(grant)

        return forget_entry

    def _record_import(self, module: str, caller: CallingProcess) -> None:
        """Record a Python module, whose source may never be opened. Python must be able to list its folder."""
        for folder in self._listed_for_imports:
            entry = entry_towards(module, folder)
            if module in (entry, f"{entry}/__init__.py") and module not in caller.argument_paths():
                self.reads.add(f"{entry}*")
        self._add_read(module)

    def _find_globs(self, folder: str, caller: CallingProcess, *, is_meant: bool) -> list[str]:
        """Return the patterns by which the job searches a folder. Python's search for modules has none."""
        rules = self._rules
        may_be_import = not is_meant and is_python(caller) and folder not in SHARED_TEMP
        if may_be_import and is_incidental_read(folder, rules, caller, is_listing=True):
            return []
        return find_glob_patterns(folder, caller, rules, list_spellings(folder, caller, rules), self._text.text)

    def _widen_to_glob(self, path: str) -> str:
        """Return the job's glob in place of a name that came from it, perhaps with an ending such as `.gz` added."""
        if not self._text.mentions(os.path.basename(path)):
            for start, ending in ((path, ""), os.path.splitext(path)):
                if glob := next((each for each in sorted(self._globs) if matches_pattern(start, each)), None):
                    return glob + ending
        return path

    def _describe_too_wide(self, verb: str, folder: str) -> str:
        place = "your whole home folder" if folder in self._rules.homes else f"all of {quote_path(folder)}"
        return f"It {verb} {place}, which Remit never proposes. Name that in `permissions` yourself, if you mean it."
