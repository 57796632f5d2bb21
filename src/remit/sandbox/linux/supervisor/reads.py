"""Records the reads that the kernel is about to refuse, and tells those that a job needs from those made in passing."""

import os

from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.policy.incidental import (
    CallingProcess,
    is_archiver_traversal,
    is_bundler,
    is_cache,
    is_commonly_probed,
    is_incidental_read,
    is_named_by_job,
    is_python,
    reads_python_from_input,
)
from remit.sandbox.policy.listings import (
    ScriptListings,
    find_glob_patterns,
    find_imported_modules,
    is_named_in_script,
    list_spellings,
)
from remit.sandbox.policy.path_rules import Access
from remit.sandbox.policy.paths import expand_pattern, is_allowed_unconfined, is_within, is_within_any
from remit.sandbox.policy.suggested_paths import read_refusal
from remit.sandbox.policy.system import KERNEL_FOLDERS


class ReadObserver:
    """Judges one command's reads."""

    def __init__(self, recorder: AccessRecorder) -> None:
        self._recorder, self._path_rules = recorder, recorder.path_rules
        self._script_listings = ScriptListings(recorder.path_rules)
        self._last_script_listing: dict[tuple[int, str], set[Refusal]] = {}
        """The refusals that the latest listing by a script added, under its thread and folder."""

    def observe(self, path: str, caller: CallingProcess, *, is_listing: bool = False, executes: bool = False) -> None:
        """Record a refusal if the kernel is about to deny this read, unless programs try it as a matter of course."""
        path_rules = self._path_rules
        if path_rules.access(path) >= Access.READ or not is_allowed_unconfined(path, os.R_OK) or is_cache(path):
            return
        if os.path.isdir(path) and (
            path_rules.may_list(path) or is_archiver_traversal(path, path_rules, caller) or caller.program() == "df"
        ):
            return
        if is_within(path, path_rules.remit_home):  # which no job's work needs, and no grant can give
            # A bundler lists each folder above a script, and a coding agent's plugins are in a private folder.
            if not (is_listing and is_bundler(caller)):
                self._recorder.record_refusal(read_refusal(path_rules, path, incidental=True))
        elif executes or is_named_by_job(path, caller):
            self._record_needed(path, caller, is_listing=is_listing)
        elif not is_within_any(path, KERNEL_FOLDERS):
            self._observe_unnamed(path, caller, is_listing=is_listing)

    def _observe_unnamed(self, path: str, caller: CallingProcess, *, is_listing: bool) -> None:
        """Judge a refused read of a path that is not among the caller's arguments."""
        path_rules, recorder = self._path_rules, self._recorder
        if (added := self._last_script_listing.pop((caller.thread, path), None)) and not is_listing:
            # That listing was importlib.metadata's after all, which next tries the folder as a zip file.
            recorder.withdraw_refusals(added.__contains__)
            recorder.protects_files = bool(recorder.list_failing_refusals())
        elif not is_incidental_read(path, path_rules, caller, is_listing=is_listing) or (
            os.path.isfile(path) and is_named_in_script(path, caller, path_rules, self._read_piped_code(caller))
        ):
            self._record_needed(path, caller, is_listing=is_listing)
        elif is_listing and self._is_listed_by_script(path, caller):
            earlier = set(recorder.refusals)
            self._record_needed(path, caller, is_listing=True)
            self._last_script_listing = {(caller.thread, path): set(recorder.refusals) - earlier}
        elif is_listing and (modules := self._find_imported_modules(path, caller)):
            # A script may catch the ImportError, and go on with other settings. A pattern lets Python list the folder.
            for needed in [f"{module}*" for module in modules] if path_rules.is_too_broad(path) else [path]:
                recorder.record_refusal(Refusal("read", needed, needed))
        else:
            is_usual = not is_listing or is_bundler(caller) or is_python(caller)
            if not (is_usual and any(is_within(home, path) for home in path_rules.homes)):
                recorder.record_refusal(read_refusal(path_rules, path, incidental=True))

    def _is_listed_by_script(self, folder: str, caller: CallingProcess) -> bool:
        is_broad = self._path_rules.is_too_broad(folder)
        return is_broad and self._script_listings.is_by_script(folder, caller, self._read_piped_code(caller))

    def _find_imported_modules(self, folder: str, caller: CallingProcess) -> list[str]:
        if not is_python(caller) or is_commonly_probed(folder, self._path_rules):
            return []
        return find_imported_modules(folder, caller, self._path_rules, self._read_piped_code(caller))

    def _read_piped_code(self, caller: CallingProcess) -> str:
        """Return the job's own text if the caller's code must be somewhere in that, and otherwise nothing."""
        return self._recorder.read_job_text() if reads_python_from_input(caller) else ""

    def _record_needed(self, path: str, caller: CallingProcess, *, is_listing: bool) -> None:
        """Record a refusal that counts. For a search of a broad folder, suggest the job's own patterns."""
        path_rules, patterns = self._path_rules, []
        if is_listing and path_rules.is_too_broad(path):
            spellings = list_spellings(path, caller, path_rules)
            found = find_glob_patterns(path, caller, path_rules, spellings, self._read_piped_code(caller))
            patterns = list(filter(expand_pattern, found))
        for refusal in [Refusal("read", pattern, pattern) for pattern in patterns] or [read_refusal(path_rules, path)]:
            self._recorder.record_path_refusal(caller, refusal)
