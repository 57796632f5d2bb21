"""Compares a task's scripts with those that its grant pins, in the runner that is about to run them."""

import os
import pickle
from collections.abc import Iterator, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection

from remit.engines.scripts.query import ScriptAnswer, ScriptQuery
from remit.engines.scripts.read import ScriptContents, ScriptReader
from remit.model.access.scripts import TASK_SCRIPT_TEXT_BYTES, Script, ScriptChange
from remit.model.advice import Command, next_step
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import AttemptEnded, Outcome, Reason
from remit.model.request import Request
from remit.sandbox.policy.paths import symlinks_in_path

_DIFF_CHARS = 20_000
"""How much of the diffs a receipt keeps. Every run has them until the change is approved."""
_MAX_NAMED = 3


class ScriptCheck:
    """Checks one attempt's scripts. While none has changed, that is one read of each, and the worker is not asked."""

    def __init__(self, request: Request, remit_home: str, worker: Connection) -> None:
        assert request.owner
        self._request = request
        self._worker = worker
        self._reader = ScriptReader(request.owner, remit_home)
        self._last_seen = {script: script for script in request.authority.scripts}
        self._changes: dict[Script, ScriptChange] = {}

    @property
    def has_changes(self) -> bool:
        return bool(self._changes)

    def check(self, step: str | None = None) -> None:
        """Check all of the scripts before the attempt begins, or those of one step once others have run.

        Raises AttemptEnded if one has changed and must be reviewed first.
        """
        changed: dict[Script, ScriptContents] = {}
        room = TASK_SCRIPT_TEXT_BYTES
        for approved, last_seen in self._last_seen.items():
            if step is None or step in approved.named.steps:
                found = self._reader.read(approved.named, last_seen)
                if found.script.version not in (approved.version, last_seen.version):
                    room -= len(found.data or b"")
                    changed[approved] = found if room >= 0 else ScriptContents(found.script)
        if not changed:
            return
        answer = self._ask_worker(changed, has_begun=step is not None)
        for approved, found in changed.items():
            self._last_seen[approved] = found.script
            self._changes[approved] = _describe(approved, found.script, answer.texts)
        if answer.reason_to_stop:
            stopped = "It was not run" if step is None else f"Its `{step}` was not run"
            paths = [self._changes[approved].path for approved in changed]
            raise AttemptEnded(Reason.SCRIPT_CHANGED, f"{_say_changed(paths)} {stopped}, as {answer.reason_to_stop}.")

    def add_changes(self, outcome: Outcome) -> Outcome:
        """Return the attempt's outcome with the changes that were found."""
        if not self._changes:
            return outcome
        changes, warnings = tuple(_shorten_diffs(list(self._changes.values()))), outcome.warnings
        if outcome.reason is not Reason.SCRIPT_CHANGED:
            review = next_step("To review the change", Command("approve", self._request.task))
            warnings += (_say_changed([change.path for change in changes]) + " " + review,)
        return fast_replace(outcome, script_changes=changes, warnings=warnings)

    def _ask_worker(self, changed: Mapping[Script, ScriptContents], *, has_begun: bool) -> ScriptAnswer:
        paths = list(dict.fromkeys(path for approved in changed for path in _list_paths(approved)))
        texts = {found.script.version: text for found in changed.values() if (text := found.text) is not None}
        scripts = [found.script for found in changed.values()]
        try:
            self._worker.send_bytes(pickle.dumps(ScriptQuery(scripts, texts, paths, _list_times(paths), has_begun)))
            answer = self._worker.recv()
        except (EOFError, ConnectionError):
            answer = None
        if isinstance(answer, ScriptAnswer):
            return answer
        if answer is None:
            raise AttemptEnded(Reason.REQUESTED)
        # Once work has been done, it must not be tried again as if none had.
        reason = Reason.CUT_OFF_BY_ERROR if has_begun else Reason.UNAVAILABLE
        raise AttemptEnded(reason, "A script has changed, and the store could not be asked who may have changed it.")


def _list_paths(approved: Script) -> Iterator[str]:
    """Yield each file and link that leads, or led, from a script's name to its contents."""
    named = approved.named
    if os.path.isabs(approved.path):
        yield approved.path
    for path in [os.path.join(folder, named.name) for folder in named.search_path] or [named.name]:
        is_found = os.path.isfile(path) and os.access(path, os.X_OK)
        if is_found or not named.search_path:
            yield from (*symlinks_in_path(path), os.path.realpath(path))
            return


def _list_times(paths: list[str]) -> list[float]:
    times = []
    for path in paths:
        with suppress(OSError):
            times.append(os.lstat(path).st_ctime)
    return times


def _describe(approved: Script, found: Script, texts: Mapping[str, str]) -> ScriptChange:
    from remit.engines.scripts.describe import describe_change
    from remit.engines.scripts.redact import hide_credentials

    text = texts.get(found.version)
    return describe_change(approved, texts.get(approved.version), found, text and hide_credentials(text))


def _say_changed(paths: list[str]) -> str:
    names = ", ".join(path.replace("\n", "\\n") for path in paths[:_MAX_NAMED])
    more = f" and {len(paths) - _MAX_NAMED:,} more" if paths[_MAX_NAMED:] else ""
    return f"{names}{more} {'have' if paths[1:] else 'has'} changed since the task was approved."


def _shorten_diffs(changes: list[ScriptChange]) -> Iterator[ScriptChange]:
    room = _DIFF_CHARS
    for change in changes:
        if len(change.diff) > room:
            note = " ".join(filter(None, (change.note, "The diff is cut short here, and review shows all of it.")))
            yield fast_replace(change, diff=change.diff[:room], note=note)
        else:
            yield change
        room = max(0, room - len(change.diff))
