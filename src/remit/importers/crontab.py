"""Imports a crontab, as Vixie cron and its descendants read it."""

import re
from collections import defaultdict, deque
from dataclasses import dataclass, field
from io import StringIO

from remit.home import account_name
from remit.importers import credentials, crontab_columns, schedules, work
from remit.importers.crontab_comments import MAX_COMMENT_LINES, describe_job
from remit.importers.job import ImportNote, ParsedJobs, SourceJob, short_hash
from remit.importers.programs import name_after_program
from remit.model.errors import BadInput, TooLarge
from remit.model.limits import ARGUMENT_BYTES, LIST_ITEMS
from remit.model.text.storable import is_storable

_SETTING = re.compile(r"""(["']?)([^\s="'*@]+)\1\s*=\s*(.*)""")
# A leading - and the flags are for cron's own log and mail.
_ENTRY = re.compile(r"-?(@[A-Za-z]{1,20}|[0-9*~][0-9*~,/-]*+(?:\s++[A-Za-z0-9*?~,/#-]++){4})\s+(.+)")
_FLAGS = re.compile(r"(?:-[nqs]{1,3}\s+)*")
_CRON_ONLY_VARIABLES = ("RANDOM_DELAY", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING")
_NOT_AN_ENTRY = "is neither a variable nor a job, which has five time fields and then a command."


@dataclass
class _CrontabSettings:
    """The variables that a crontab has set so far. Each applies to the lines below it."""

    env: dict[str, str]
    zone: str = ""
    mail_to: str = ""
    mail_to_place: str = ""
    """The line that set MAILTO, for notes."""
    notes: list[ImportNote] = field(default_factory=list)

    def set(self, place: str, name: str, value: str) -> None:
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            value = value[1:-1]
        if name == "CRON_TZ":
            self.zone = value
        elif name == "MAILTO":
            self.mail_to, self.mail_to_place = value, place
        elif name in _CRON_ONLY_VARIABLES:
            self.notes.append(ImportNote.of(place, f"{name} is not carried over."))
        elif not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            self.notes.append(
                ImportNote.of(place, "is not carried over, as a variable's name is letters, digits and _.")
            )
        elif name == "PATH" and re.search(r"\$\{?PATH\b", value):
            self.env = self.env | {name: ":".join(part for part in value.split(":") if "$" not in part)}
            self.notes.append(
                ImportNote.of(place, "cron expands no variables here, so the parts with a $ are left out.")
            )
        else:
            self.env = self.env | {name: value}
        if len(self.env) > LIST_ITEMS or len(self.notes) > LIST_ITEMS:
            raise TooLarge(f"It sets more than {LIST_ITEMS} variables, by {place}. Split it.")


def read(content: bytes, *, system: bool = False) -> ParsedJobs:
    """Parse a crontab. A `system` crontab has a user between each job's time and its command."""
    text = content.decode("utf-8-sig", "surrogateescape")  # a byte that is not UTF-8 costs only its own job
    settings = _CrontabSettings({"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh", "LOGNAME": account_name()})
    parsed = ParsedJobs(notes=settings.notes)
    comment: deque[str] = deque(maxlen=MAX_COMMENT_LINES)
    for number, raw_line in enumerate(StringIO(text, newline=None), 1):
        if (line := raw_line.strip().lstrip("\ufeff")).startswith("#"):
            comment.append(line)
            continue
        if "\0" not in line and (setting := _SETTING.fullmatch(line)):
            settings.set(f"line {number}", setting[2], setting[3])
        elif line:
            with parsed.add_job(f"line {number}") as job:
                _read_entry(job, line, settings, system)
                describe_job(job, comment)
        comment.clear()
    _make_unique([job for job in parsed.jobs if not job.is_left_out])
    return parsed


def _read_entry(job: SourceJob, line: str, settings: _CrontabSettings, system: bool) -> None:
    if not is_storable(line):
        raise BadInput("holds a NUL, or is not UTF-8. Save the file as UTF-8.")
    if len(line) > ARGUMENT_BYTES:
        raise BadInput(f"is over the limit of {ARGUMENT_BYTES:,} characters.")
    if not (entry := _ENTRY.fullmatch(line)):
        raise BadInput(_NOT_AN_ENTRY)
    when, rest = " ".join(entry[1].lower().split()), entry[2]
    if system:
        crontab_columns.refuse_extra_time_fields(job, when, rest)
        rest = crontab_columns.strip_user(job, rest, settings.env["PATH"])
    flags = match[0] if (match := _FLAGS.match(rest)) else ""
    command, stdin = _split_input(rest.removeprefix(flags))
    if not command.strip():
        raise BadInput(_NOT_AN_ENTRY)
    argv = work.pipe_input([settings.env["SHELL"] or "/bin/sh", "-c", command], stdin)
    # Neither the name nor the import id may give a credential away.
    job.import_id = short_hash("crontab", when, credentials.hide_credentials(argv))
    if not system:  # after the import id, by which a task that was made of this line can be pointed out
        crontab_columns.refuse_extra_time_fields(job, when, rest)
        crontab_columns.check_no_user(job, rest, settings.env["PATH"])
    job.name = name_after_program(credentials.hide_credentials(["sh", "-c", command])[-1])
    if when == "@reboot":
        job.hold(job.place, "@reboot names no time (a start-up script can call `remit run`)")
    else:
        schedules.set_cron(job, job.place, when)
    job.keys |= {"timezone": settings.zone} if settings.zone else {}
    work.set_command(job, argv, folder=settings.env.get("HOME", ""), env=settings.env)
    job.keys["overlap"] = "skip" if "s" in flags else "allow"
    if stdin:
        job.note(job.place, "as in cron, what follows its first % is standard input. A percent sign is written \\%.")
    if settings.mail_to:
        work.set_destination(
            job, settings.mail_to_place, "failure" if "n" in flags else "report", "mail", settings.mail_to
        )


def _split_input(text: str) -> tuple[str, str]:
    """Split a job's text into its command and its standard input.

    The first unescaped % ends the command, and each later one ends a line of the input.
    """
    command, *lines = re.sub(r"\\.|%", lambda sign: {"%": "\n", "\\%": "%"}.get(sign[0], sign[0]), text).split("\n")
    stdin = "\n".join(lines)
    return command, stdin if stdin.endswith("\n") or not stdin else stdin + "\n"


def _make_unique(jobs: list[SourceJob]) -> None:
    """Leave out repeated jobs, and give each of the rest its own import id and a name that ends with part of it.

    A job's id and name depend on its own line alone, unless another line has the same time and command.
    """
    by_id = defaultdict(list)
    for job in jobs:
        by_id[job.import_id].append(job)
    for import_id, same_id in by_id.items():
        distinct: dict[str, SourceJob] = {}
        for job in same_id:
            behaviour = short_hash(job.keys | {"description": ""}) if len(same_id) > 1 else import_id
            if (other := distinct.setdefault(behaviour, job)) is not job:
                job.leave_out(ImportNote.of(job.place, f"repeats {other.place}."))
        counts: dict[str, int] = defaultdict(int)
        for job in distinct.values():
            if len(distinct) > 1:
                settings_hash = short_hash(credentials.plain_variables(job.keys["env"]), job.keys.get("timezone"))
                counts[settings_hash] += 1
                job.import_id = short_hash(import_id, settings_hash, counts[settings_hash])
            job.name = f"{job.name}-{job.import_id[:4]}"
