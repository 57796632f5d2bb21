"""A crontab, as Vixie cron and its descendants read it."""

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from io import StringIO
from pathlib import PurePosixPath

from remit.home import account_name
from remit.importers import credentials, times, work
from remit.importers.job import Found, Job, Note, Unusable, mark_of, slug
from remit.model.errors import BadInput, TooLarge
from remit.model.limits import ARGUMENT_BYTES, LIST_ITEMS
from remit.model.text.storable import is_storable

_SETTING = re.compile(r"""(["']?)([^\s="'*@]+)\1\s*=\s*(.*)""")
# A leading - and the flags are for cron's own log and mail.
_ENTRY = re.compile(r"-?(@[A-Za-z]{1,20}|[0-9*~][0-9*~,/-]*+(?:\s++[A-Za-z0-9*~,/#-]++){4})\s+(.+)")
_FLAGS = re.compile(r"(?:-[nqs]{1,3}\s+)*")
_WORD = re.compile(r"[\w./~$+=-]+")
_BEFORE_THE_PROGRAM = re.compile(
    r"cd|test|exec|env|nice|ionice|nohup|sudo|flock|timeout|sleep|chronic|source|(?:ba|z|da)?sh|python[0-9.]*|node|php"
    r"|perl|ruby|\.|[0-9]+[smh]?|.*\.lock"
)
_OF_CRON_ALONE = ("RANDOM_DELAY", "MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING")
_NOT_AN_ENTRY = "is neither a variable nor a job, which has five time fields and then a command."


@dataclass
class _Settings:
    """Each holds for the lines below it."""

    env: dict[str, str]
    zone: str = ""
    mail: str = ""
    mail_place: str = ""
    notes: list[Note] = field(default_factory=list)

    def set(self, place: str, name: str, value: str) -> None:
        if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
            value = value[1:-1]
        if name == "CRON_TZ":
            self.zone = value
        elif name == "MAILTO":
            self.mail, self.mail_place = value, place
        elif name in _OF_CRON_ALONE:
            self.notes.append(Note.of(place, f"{name} is not carried over."))
        elif not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            self.notes.append(Note.of(place, "is not carried over, as a variable's name is letters, digits and _."))
        elif name == "PATH" and re.search(r"\$\{?PATH\b", value):
            self.env = self.env | {name: ":".join(each for each in value.split(":") if "$" not in each)}
            self.notes.append(Note.of(place, "cron expands no variables here, so the parts with a $ are left out."))
        else:
            self.env = self.env | {name: value}
        if len(self.env) > LIST_ITEMS or len(self.notes) > LIST_ITEMS:
            raise TooLarge(f"It sets more than {LIST_ITEMS} variables, by {place}. Split it.")


def read(content: bytes, *, system: bool = False) -> Found:
    text = content.decode("utf-8-sig", "surrogateescape")  # a byte that is not UTF-8 costs only its own job
    settings = _Settings({"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh", "LOGNAME": account_name()})
    found = Found(notes=settings.notes)
    for number, written in enumerate(StringIO(text, newline=None), 1):
        if not (line := written.strip().lstrip("\ufeff")) or line.startswith("#"):
            continue
        if "\0" not in line and (setting := _SETTING.fullmatch(line)):
            settings.set(f"line {number}", setting[2], setting[3])
        else:
            with found.job(f"line {number}") as job:
                _read_entry(job, line, settings, system)
    _tell_apart([job for job in found.jobs if not job.is_left_out])
    return found


def _read_entry(job: Job, line: str, settings: _Settings, system: bool) -> None:
    if not is_storable(line):
        raise BadInput("holds a NUL, or is not UTF-8. Save the file as UTF-8.")
    if len(line) > ARGUMENT_BYTES:
        raise BadInput(f"is over the limit of {ARGUMENT_BYTES:,} characters.")
    if not (entry := _ENTRY.fullmatch(line)):
        raise BadInput(_NOT_AN_ENTRY)
    when, rest = " ".join(entry[1].lower().split()), _after_the_user(job, entry[2], system)
    flags = found[0] if (found := _FLAGS.match(rest)) else ""
    command, given = _split_input(rest.removeprefix(flags))
    if not command.strip():
        raise BadInput(_NOT_AN_ENTRY)
    argv = work.with_input([settings.env["SHELL"] or "/bin/sh", "-c", command], given)
    # Neither the name nor the mark may give a credential away.
    job.mark = mark_of("crontab", when, credentials.hidden(argv))
    job.name = _program(credentials.hidden(["sh", "-c", command])[-1])
    if when == "@reboot":
        job.hold(job.place, "@reboot names no time (a start-up script can call `remit run`)")
    else:
        times.set_cron(job, job.place, when)
    job.keys |= {"timezone": settings.zone} if settings.zone else {}
    work.run_command(job, argv, folder=settings.env.get("HOME", ""), env=settings.env)
    job.keys["overlap"] = "skip" if "s" in flags else "allow"
    if given:
        job.note(job.place, "as in cron, what follows its first % is standard input. A percent sign is written \\%.")
    if settings.mail:
        work.deliver(job, settings.mail_place, "failure" if "n" in flags else "report", "mail", settings.mail)


def _after_the_user(job: Job, rest: str, system: bool) -> str:
    user, *command = rest.split(None, 1)
    if not system:
        if command and user in ("root", account_name()):
            raise Unusable(job.place, f"seems to name the user {user}. For a system crontab, pass --system.")
        return rest
    if not command or not re.fullmatch(r"[\w.$-]{1,32}", user):
        raise Unusable(job.place, "has no user between its time and its command. For a user's crontab, drop --system.")
    if user != account_name():
        raise Unusable(job.place, f"runs as {user}, and Remit as {account_name()}. Import it from that account.")
    return command[0]


def _split_input(text: str) -> tuple[str, str]:
    """The command and its standard input. A % that no backslash escapes ends the one, and each line of the other."""
    command, *lines = re.sub(r"\\.|%", lambda sign: {"%": "\n", "\\%": "%"}.get(sign[0], sign[0]), text).split("\n")
    given = "\n".join(lines)
    return command, given if given.endswith("\n") or not given else given + "\n"


def _program(command: str) -> str:
    """The first that is more than a way to start another."""
    for part in re.split(r"&&|\|\||;", command[:1000]):
        words = [word for word in _WORD.findall(part) if not re.match(r"-|\$|\w+=", word)]
        if words and words[0] not in ("cd", "test", "sleep", "source", ".") and not part.lstrip().startswith("["):
            with suppress(StopIteration):
                names = map(PurePosixPath, words)
                return slug(next(each.stem for each in names if not _BEFORE_THE_PROGRAM.fullmatch(each.name)))
    return "job"


def _tell_apart(jobs: list[Job]) -> None:
    """A name depends on its own line alone, unless another has the same time and command."""
    alike = defaultdict(list)
    for job in jobs:
        alike[job.mark].append(job)
    for mark, twins in alike.items():
        first: dict[str, Job] = {}
        for job in twins:
            if (other := first.setdefault(mark_of(job.keys) if len(twins) > 1 else mark, job)) is not job:
                job.leave_out(Note.of(job.place, f"repeats {other.place}."))
        taken: dict[str, int] = defaultdict(int)
        for job in first.values():
            if len(first) > 1:
                setting = mark_of(credentials.plain_variables(job.keys["env"]), job.keys.get("timezone"))
                taken[setting] += 1
                job.mark = mark_of(mark, setting, taken[setting])
            job.name = f"{job.name}-{job.mark[:4]}"
