"""Records a refusal for a call that the grant allows, but that Landlock will refuse and the supervisor cannot emulate.

Landlock has no rule for an entry that a command makes in a folder which is not granted whole. Only the run's own
process can execute such a file or bind a socket there, so it is told no, and the receipt must say so.
"""

# ruff: noqa: E402
import sys

assert sys.platform == "linux"

import os

from remit.model.outcome import Refusal
from remit.sandbox.access_recorder import AccessRecorder
from remit.sandbox.linux.placeholders import is_placeholder
from remit.sandbox.linux.ruleset import LandlockRuleset
from remit.sandbox.linux.supervisor.resolve_path import ResolvedPath
from remit.sandbox.policy.path_rules import Access


def record_if_cannot_execute(ruleset: LandlockRuleset, recorder: AccessRecorder, program: ResolvedPath) -> None:
    path = program.host_path
    is_granted = ruleset.path_rules.access(path) >= Access.READ and os.path.isfile(path)
    if is_granted and ruleset.lacks_rule(program.run_path, Access.READ):
        _record(recorder, path, repair="read", otherwise="execute")


def record_if_cannot_bind(ruleset: LandlockRuleset, recorder: AccessRecorder, socket: ResolvedPath) -> None:
    path, rules = socket.host_path, ruleset.path_rules
    is_free = os.path.isdir(os.path.dirname(path)) and (not os.path.lexists(path) or is_placeholder(path))
    is_granted = is_free and rules.may_change_entry(path) and not rules.is_private(path)
    if is_granted and ruleset.lacks_rule(os.path.dirname(socket.run_path), Access.WRITE):
        _record(recorder, path, repair="write", otherwise="listen")


def _record(recorder: AccessRecorder, path: str, *, repair: str, otherwise: str) -> None:
    """Record a refusal of the kind `repair` if granting the path's folder would mend it, or else one with no repair."""
    rules, folder = recorder.path_rules, os.path.dirname(path)
    can_be_mended = not rules.is_too_broad(folder) and rules.access(folder) < Access[repair.upper()]
    recorder.record_refusal(Refusal(repair, path, folder) if can_be_mended else Refusal(otherwise, path))
