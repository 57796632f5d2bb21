"""Converts a unit's conditions, such as `ConditionPathExists=`, into the lines of a precheck."""

import re
import shlex

from remit.importers.systemd.units import SystemdUnit

_FILE_TESTS = {
    "PathExists": "test -e {0}",
    "PathIsDirectory": "test -d {0}",
    "PathIsSymbolicLink": "test -L {0}",
    "PathIsMountPoint": "mountpoint -q {0}",
    "FileNotEmpty": "{{ test -f {0} && test -s {0}; }}",
    "FileIsExecutable": "{{ test -f {0} && test -x {0}; }}",
    "DirectoryNotEmpty": '{{ test -d {0} && test -n "$(ls -A {0})"; }}',
}
# A precheck's exit status is 1 to skip the run, and 2 to fail it.
_STATUSES = {"Condition": 1, "Assert": 2}


def build_condition_lines(unit: SystemdUnit) -> list[str]:
    """Return shell lines that exit unless the unit's conditions and assertions hold."""
    lines: list[str] = []
    for kind, status in _STATUSES.items():
        required: list[str] = []
        alternatives: list[str] = []
        for key in (key for key in unit if key.startswith(kind)):
            for written in unit.values(key):
                test = _build_test(key.removeprefix(kind), unit.expand(key, written.removeprefix("|").lstrip()))
                (alternatives if written.startswith("|") else required).append(test)
        lines += [f"{test} || exit {status}" for test in filter(None, (*required, " || ".join(alternatives)))]
    if any("systemd-analyze condition" in line for line in lines):
        # Without the program, every run would be skipped in silence.
        lines.insert(0, "systemd-analyze --version >/dev/null || exit 2")
    return lines


def _build_test(name: str, value: str) -> str:
    if template := _FILE_TESTS.get(name):
        return "! " * value.startswith("!") + template.format(shlex.quote(re.sub(r"^!\s*", "", value)))
    condition = f"Condition{name}={value.replace('%', '%%')}"
    return f"systemd-analyze condition {shlex.quote(condition)} >/dev/null 2>&1"
