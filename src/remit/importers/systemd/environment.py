"""Reads a service's variables, from `Environment=` and from the files that `EnvironmentFile=` names."""

import glob
import os
import re
from itertools import islice

from remit.importers.credential_patterns import looks_random
from remit.importers.job import SourceJob, UnusableJob
from remit.importers.systemd.sources import read_text_file
from remit.importers.systemd.units import SystemdUnit
from remit.model.errors import BadInput
from remit.model.limits import LIST_ITEMS
from remit.model.text.storable import is_storable

DEFAULT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")

_MAX_FILES = 20
# A comment, or an assignment whose value is quoted parts and then plain text, or any other line.
_FILE_ENTRY = re.compile(
    r"""\s*+(?:[#;][^\n]*|(?P<name>[^=\n]++)=[ \t]*+"""
    r"""(?P<quoted>(?:(?:'[^']*+'|"(?:\\.|[^"\\])*+")[ \t]*+)*+)(?P<plain>(?:\\.|[^\\\n])*+)|[^\n]+|\Z)""",
    re.DOTALL,
)
_QUOTED_PART = re.compile(r"""'([^']*+)'|"((?:\\.|[^"\\])*+)\"""", re.DOTALL)


def read_variables(job: SourceJob, service: SystemdUnit) -> dict[str, str]:
    """Return the variables that the service's commands get. Those from its files are read now."""
    env = {"PATH": DEFAULT_PATH}
    for word in service.words("Environment"):
        name, equals, value = word.partition("=")
        if equals and VARIABLE_NAME.fullmatch(name):
            env[name] = value
        else:
            job.note(service.place_of("Environment"), "a word that sets no variable is ignored, as systemd ignores it.")
    for written in service.values("EnvironmentFile")[: _MAX_FILES + 1]:
        from_files = _read_files(job, service, service.expand("EnvironmentFile", written))
        # Such a file is where credentials are kept, under any name.
        job.secret_variables |= {name for name, value in from_files.items() if looks_random(value)}
        env |= from_files
    if len(env) > LIST_ITEMS or len(service.values("EnvironmentFile")) > _MAX_FILES:
        raise UnusableJob(service.name, f"sets more than {LIST_ITEMS} variables, or reads over {_MAX_FILES} files.")
    if re.search(r"\$\{?PATH\b", env["PATH"]):
        env["PATH"] = ":".join(part for part in env["PATH"].split(":") if "$" not in part)
        job.note(service.name, "systemd expands no variables in PATH, so the parts with a $ are left out.")
    unset = set(service.words("UnsetEnvironment"))
    return {name: value for name, value in env.items() if not {name, f"{name}={value}"} & unset}


def parse_environment_file(text: str) -> dict[str, str]:
    """Return the variables in an environment file. It is quoted much as a script is, but nothing is expanded."""
    variables = {}
    for entry in _FILE_ENTRY.finditer(text):
        if VARIABLE_NAME.fullmatch(name := (entry["name"] or "").rstrip()):
            quoted = "".join(
                part[1] if part[1] is not None else re.sub(r'\\(["\\`$])|\\\n', r"\1", part[2])
                for part in _QUOTED_PART.finditer(entry["quoted"])
            )
            plain = re.sub(r"\\\n|\\(.)|(?<![ \t])[ \t]++\Z", r"\1", entry["plain"])
            variables[name] = quoted + plain
    return variables


def _read_files(job: SourceJob, service: SystemdUnit, written: str) -> dict[str, str]:
    """Return the variables in the files that one `EnvironmentFile=` names. Without a needed file, the job is held."""
    place, pattern = service.place_of("EnvironmentFile"), written.removeprefix("-")
    if not os.path.isabs(pattern):
        job.note(place, "is ignored, as systemd ignores a path that does not start with /.")
        return {}
    paths = sorted(islice(glob.iglob(pattern), _MAX_FILES + 1))
    if not paths and written.startswith("-") and not _is_hidden(pattern):
        job.note(place, f"{pattern[:500]} does not exist. If you make it later, the task will not read it.")
        return {}
    variables: dict[str, str] = {}
    try:
        if len(paths) > _MAX_FILES:
            raise BadInput(f"{pattern[:500]} stands for more than {_MAX_FILES} files.")
        for path in paths or [pattern]:
            variables |= parse_environment_file(read_text_file(path))
            if not all(map(is_storable, variables.values())):
                raise BadInput(f"{path} holds a NUL, or is not UTF-8.")
            job.note(place, f"the variables in {path} are copied, so a later change to the file has no effect.")
    except BadInput as error:
        job.hold(place, error.message.rstrip("."))
        return {}
    return variables


def _is_hidden(path: str) -> bool:
    """Whether a folder that this account may not enter hides whether the path exists."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, PermissionError)
    return False
