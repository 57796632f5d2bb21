"""Checks what stands between a crontab line's five time fields and its command: more time fields, or a user.

cron would run either as the start of the command, which is never what the line's author meant.
"""

import os
import pwd
import re
import shutil
from functools import lru_cache
from itertools import takewhile

from remit.home import account_name
from remit.importers.job import SourceJob, UnusableJob
from remit.importers.programs import takes_a_program

_DAY_NAME = r"(?:sun|mon|tue|wed|thu|fri|sat)(?:day|sday|nesday|rsday|urday)?"
_TIME_FIELD = re.compile(rf"(?i:(?:[*?]|[0-9]{{1,4}}|{_DAY_NAME})(?:[-,/#][0-9*]{{1,4}}|[-,]{_DAY_NAME}|l)*+)|L")
_USER_NAME = re.compile(r"[A-Za-z_][\w.-]{0,31}\$?")
# The accounts that packages make, for a crontab that comes from another machine.
_SERVICE_ACCOUNTS = frozenset(
    (
        *("root", "nobody", "daemon", "www-data", "www", "apache", "httpd", "http", "nginx", "postgres", "mysql"),
        *("backup", "git", "munin", "nagios", "tomcat", "jenkins", "ubuntu", "debian", "ec2-user", "pi", "admin"),
    )
)
# Accounts that have the name of a program, which may not be installed here.
_ALSO_PROGRAMS = frozenset(("mysql", "git", "backup", "mail", "nginx", "httpd", "http", "man", "lp", "sync", "admin"))
# Programs whose names are also other programs' subcommands, as in `rclone sync` and `docker exec`.
_SUBCOMMANDS = frozenset(
    (
        *("sync", "exec", "install", "diff", "test", "export", "set", "reset", "clear", "kill", "link", "login", "ls"),
        *("cp", "mv", "rm", "mount", "watch", "source", "env", "top", "prune", "mail", "dump", "restore", "."),
    )
)
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SCRIPT_PATH = re.compile(r"\S*/s?bin/[^\s/]+|\S*/[^\s/]+\.(?:sh|bash|py|pl|rb|php|cgi)")
_STARTS_A_SCRIPT = re.compile(r"(?:cd|\[\[?|if|\{)\s|test\s++[-!]|\(|\.\s++[~/$]")


def refuse_extra_time_fields(job: SourceJob, when: str, rest: str) -> None:
    """Raise UnusableJob if `rest`, which follows the five fields of `when`, starts with a sixth."""
    extra = list(takewhile(_is_time_field, rest.split(None, 2)[:2]))
    if not extra or when.startswith("@"):
        return
    fields = [field.replace("?", "*") for field in (*when.split(), *map(str.lower, extra))]
    fault = f"has {'six' if len(extra) == 1 else 'seven'} time fields, and a crontab has five. "
    if len(extra) == 1 and re.fullmatch(r"[0-9]{4}.*", extra[0]):
        advice = f"If the last is the year, take it out, which leaves `{' '.join(fields[:5])}`."
    elif fields[0].isdigit():
        advice = f"If the first is seconds, write `{' '.join(fields[1:6])}`."
        advice += " Quartz counts Sunday as 1 and cron as 0, so name the days." * bool(re.search("[0-9]", fields[5]))
    elif (step := re.fullmatch(r"[*0](?:/([1-6]|1[025]|[23]0))?", fields[0])) and set(fields[1:]) == {"*"}:
        advice = f"If the first is seconds, add a task by hand with the schedule `every {step[1] or 1}s`."
    else:
        advice = "Take out the seconds and the year, which some other schedulers have."
    raise UnusableJob(job.place, fault + advice)


def check_no_user(job: SourceJob, command: str, path: str) -> None:
    """Raise UnusableJob if a command in a user's crontab seems to start with a user, and note a doubtful case.

    The user need not exist here, so this also goes by what the first two words are. `path` is the job's PATH.
    """
    first, second, *_ = *command.split(None, 2), ""
    if not second or not _USER_NAME.fullmatch(first) or takes_a_program(first):
        return
    is_program, is_account = _is_program(first, path), _is_account(first)
    starts_a_script = bool(_STARTS_A_SCRIPT.match(command.removeprefix(first).lstrip()))
    # In a system crontab, cron's own `-n` follows the user.
    if first == "root" or (is_account and (not is_program or second == "-n") and first not in _ALSO_PROGRAMS):
        is_user = True
    elif is_program:
        is_user = is_account and (starts_a_script or (second.startswith("/") and _is_command(second, path)))
    else:
        is_user = starts_a_script or _is_command(second, path)
    if is_user:
        advice = "For a system crontab, pass --system. If it is a program, give its full path."
        raise UnusableJob(job.place, f"seems to name the user {first}. {advice}")
    if not is_program and not re.match(r"[-<>|&;#]|2>", second):
        job.note(job.place, f"there is no program {first} on its PATH. If that is a user, import with --system.")


def strip_user(job: SourceJob, rest: str, path: str) -> str:
    """Return the command of a system crontab's line. Raise UnusableJob unless its user is Remit's own account."""
    user, *command = rest.split(None, 1)
    is_program = not _is_account(user) and (takes_a_program(user) or _is_program(user, path))
    if not command or is_program or not re.fullmatch(r"[\w.$-]{1,32}", user):
        raise UnusableJob(
            job.place, "has no user between its time and its command. For a user's crontab, drop --system."
        )
    require_own_account(job.place, user)
    return command[0]


def require_own_account(place: str, user: str) -> None:
    """Raise UnusableJob unless `user` is the account that Remit runs as."""
    if user != account_name():
        raise UnusableJob(place, f"runs as {user}, and Remit as {account_name()}. Import it from that account.")


def _is_time_field(word: str) -> bool:
    return len(word) < 100 and bool(_TIME_FIELD.fullmatch(word)) and not (word.isalpha() and _is_program(word, ""))


def _is_command(word: str, path: str) -> bool:
    """Whether a word looks more like the start of a command than like an argument."""
    if len(word) > 1_000 or "://" in word or word in _SUBCOMMANDS or re.match(r"[-<>]|2>", word):
        return False
    if "/" in word and not re.match(r"[A-Z_]+=", word):
        is_executable = os.path.isfile(word) and os.access(word, os.X_OK)
        return is_executable or bool(_SCRIPT_PATH.fullmatch(word))
    return takes_a_program(word) or bool(re.match(r"[A-Z_]+=", word)) or _is_program(word, path)


@lru_cache(maxsize=1024)
def _is_program(name: str, path: str) -> bool:
    return name in ("echo", "printf") or shutil.which(name, path=f"{path}:{_SYSTEM_PATH}".lstrip(":")) is not None


@lru_cache(maxsize=1024)
def _is_account(name: str) -> bool:
    try:
        return name in _SERVICE_ACCOUNTS or name == account_name() or bool(pwd.getpwnam(name))
    except KeyError:
        return False
