"""The manifest's keys, and what each can hold by itself."""

import re
from collections.abc import Callable
from datetime import timedelta
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from remit.model.chains import pattern
from remit.model.durations import parse_duration
from remit.model.errors import BadInput
from remit.model.hosts import parse_network
from remit.model.limits import ARGUMENT_BYTES, DESCRIPTION_CHARS, LIST_ITEMS, LIVE_RUNS, PROMPT_CHARS, RETRIES
from remit.model.permissions import parse_tool
from remit.model.repository import parse_branch
from remit.model.secrets import check_secret_name
from remit.model.sizes import parse_size
from remit.model.spelling import did_you_mean
from remit.model.worker import parse_label
from remit.schedule import resolve_timezone
from remit.validation import Section

T = TypeVar("T")


def _text(value: Any, most: int = ARGUMENT_BYTES) -> str:
    if not isinstance(value, str):
        raise ValueError("needs a value." if value is None else "must be text. If it starts with [ or {, quote it.")
    if "\0" in value:
        raise ValueError("holds a NUL character.")
    if len(value) > most:
        raise ValueError(f"is {len(value):,} characters long; the limit is {most:,}.")
    return value


def _filled(value: Any, most: int = ARGUMENT_BYTES) -> str:
    if not _text(value, most).strip():
        raise ValueError("is empty.")
    return str(value)


def _argument(value: Any) -> str:
    if len(_text(value).encode()) > ARGUMENT_BYTES:
        raise ValueError(f"is over the limit of {ARGUMENT_BYTES:,} bytes.")
    return str(value)


def _parsed(parse: Callable[[str], T]) -> Callable[[Any], T]:
    def validate(value: Any) -> T:
        try:
            return parse(_filled(value, 4096).strip())
        except BadInput as error:
            raise ValueError(error.message) from error

    return validate


def _word(*words: str) -> PlainValidator:
    def choose(text: str) -> str:
        if text.lower() not in words:
            choices = f"It can be: {', '.join(words)}."
            raise BadInput(f"{text[:80]!r} is not known. {did_you_mean(text, words, choices)}")
        return text.lower()

    return PlainValidator(_parsed(choose))


def _listed(value: Any) -> Any:
    """One item may be written without brackets."""
    items = [value] if isinstance(value, str) else value
    if isinstance(items, list | dict) and len(items) > LIST_ITEMS:
        raise ValueError(f"has {len(items):,} entries; the limit is {LIST_ITEMS}.")
    return items


def _command(value: Any) -> str | tuple[str, ...]:
    if not isinstance(value, list):
        if re.match(r"#!(?!/bin/sh\s*\n)", _filled(value)):
            raise ValueError("a script is run by /bin/sh, whatever its #! line. Use a list: [bash, -ec, SCRIPT].")
        return _argument(value)
    if not value or _filled(value[0]).startswith("-"):
        raise ValueError("a list must start with a program. If this is a shell test in brackets, quote it.")
    return tuple(map(_argument, _listed(value)))


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,255}", name):
        raise ValueError("a variable's name is letters, digits and _, and does not start with a digit.")
    if name.startswith("REMIT_") and name != "REMIT_HOME":
        raise ValueError("names that start with REMIT_ are set by Remit.")
    return name


def _variables(variables: dict[str, str]) -> dict[str, str]:
    if re.search(r"\$\{?PATH\b", variables.get("PATH", "")):
        raise ValueError("$PATH is not expanded here. Extend it in the script: PATH=bin:$PATH")
    return variables


def _network(value: Any) -> tuple[str, ...]:
    entries = [_text(each).strip() for each in _listed(value if isinstance(value, list) else [value])]
    try:
        return () if [each.lower() for each in entries] == ["none"] else parse_network(entries)
    except BadInput as error:
        raise ValueError(error.message) from error


def _or_none(parse: Callable[[str], T]) -> PlainValidator:
    return PlainValidator(_parsed(lambda text: "none" if text.lower() == "none" else parse(text)))


def _count(text: str) -> int:
    if not re.fullmatch(r"[1-9][0-9]{0,8}", digits := _ungrouped(text)):
        raise BadInput("must be a whole number from 1, or `none`.")
    return int(digits)


def _glob(pattern: str) -> str:
    path = PurePosixPath(pattern)
    if path.is_absolute() or ".." in path.parts or pattern.startswith("~"):
        raise BadInput(f"{pattern[:80]!r} leads out of the workspace. Have the task copy it to $REMIT_ARTIFACTS.")
    if not path.parts or any("**" in part and part != "**" for part in path.parts):
        raise BadInput(f"{pattern[:80]!r} is not a pattern. Write it like reports/*.md or out/**/*.csv.")
    return pattern


def _pattern(value: Any) -> str:
    try:
        pattern(_filled(value, 4096))
    except BadInput as error:
        raise ValueError(error.message) from error
    return str(value)


def _pool(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,64}", name):
        raise BadInput("a pool's name is up to 64 letters, digits, - _ and .")
    return name.lower()


def _short_for(key: str) -> Callable[[Any], Any]:
    """A map of which only this key matters may be written as that key's value."""
    return lambda value: {key: value} if isinstance(value, str | list) else value


def _ungrouped(value: Any) -> Any:
    grouped = isinstance(value, str) and re.fullmatch(r"\d{1,3}(,\d{3})+", value)
    return value.replace(",", "") if grouped else value


def _dollars(value: Any) -> Any:
    return value.removeprefix("$") if isinstance(value, str) else value


Line = Annotated[str, PlainValidator(_parsed(str))]
Lines = Annotated[list[Line], BeforeValidator(_listed)]
Duration = Annotated[timedelta, PlainValidator(_parsed(parse_duration))]
Dollars = Annotated[float, Field(gt=0, le=1_000_000), BeforeValidator(_dollars)]
Command = Annotated[str | tuple[str, ...], PlainValidator(_command)]
Tool = Annotated[str, PlainValidator(_parsed(parse_tool))]
SecretName = Annotated[str, PlainValidator(_parsed(check_secret_name))]
Variables = dict[Annotated[str, AfterValidator(_variable_name)], Annotated[str, PlainValidator(_argument)]]


class PermissionKeys(Section):
    read: Lines | None = None
    write: Lines | None = None
    network: Annotated[tuple[str, ...], PlainValidator(_network)] | None = None
    tools: Annotated[list[Tool], BeforeValidator(_listed)] | None = None
    secrets: Annotated[list[SecretName], BeforeValidator(_listed)] | None = None
    delete: bool | None = None
    pull_request: bool | None = None
    unconfined: bool | None = None


class LimitKeys(Section):
    memory: Annotated[int | Literal["none"], _or_none(parse_size)] | None = None
    processes: Annotated[int | Literal["none"], _or_none(_count)] | None = None
    temp: Annotated[int | Literal["none"], _or_none(parse_size)] | None = None


class AfterKeys(Section):
    task: Line | None = None
    on: Annotated[str, _word("success", "failure", "complete")] | None = None
    contains: Annotated[str, PlainValidator(lambda value: _filled(value, 4096))] | None = None
    matches: Annotated[str, PlainValidator(_pattern)] | None = None
    delay: Duration | None = None
    each: bool | None = None


class GitHubKeys(Section):
    events: Lines | None = None
    branches: Lines | None = None
    labels: Lines | None = None
    senders: Lines | None = None
    bots: bool | None = None
    drafts: bool | None = None
    forks: bool | None = None


class RepositoryKeys(Section):
    source: Line | None = None
    branch: Annotated[str, PlainValidator(_parsed(parse_branch))] | None = None
    event_branch: bool | None = None


class NotifyKeys(Section):
    to: Lines | None = None
    when: Annotated[str, _word("failure", "report", "always", "never")] | None = None
    after: Annotated[int, Field(ge=1, le=1_000_000)] | None = None


class BudgetKeys(Section):
    run: Dollars | None = None
    day: Dollars | None = None
    tokens: Annotated[int, Field(gt=0, le=10**12), BeforeValidator(_ungrouped)] | None = None


class TaskKeys(Section):
    """None stands for a key that is absent or has no value."""

    description: Annotated[str, PlainValidator(lambda value: _text(value, DESCRIPTION_CHARS))] | None = None
    schedule: Line | None = None
    timezone: Annotated[str, PlainValidator(_parsed(resolve_timezone))] | None = None
    after: Annotated[AfterKeys | None, BeforeValidator(_short_for("task"))] = None
    webhook: bool | None = None
    github: Annotated[GitHubKeys | None, BeforeValidator(_short_for("events"))] = None
    shell: Command | None = None
    prompt: Annotated[str, PlainValidator(lambda value: _filled(value, PROMPT_CHARS))] | None = None
    agent: Line | None = None
    model: Line | None = None
    precheck: Command | None = None
    verify: Command | None = None
    workspace: Line | None = None
    repository: Annotated[RepositoryKeys | None, BeforeValidator(_short_for("source"))] = None
    env: Annotated[Variables, BeforeValidator(_listed), AfterValidator(_variables)] | None = None
    permissions: PermissionKeys | None = None
    limits: LimitKeys | None = None
    timeout: Annotated[timedelta | Literal["none"], _or_none(parse_duration)] | None = None
    grace: Duration | None = None
    overlap: Annotated[str, _word("skip", "queue", "allow")] | None = None
    concurrency: Annotated[int, Field(ge=1, le=LIVE_RUNS)] | None = None
    pool: Annotated[str, PlainValidator(_parsed(_pool))] | None = None
    runs_on: Annotated[str, PlainValidator(_parsed(parse_label))] | None = None
    daily_cap: Annotated[int | Literal["none"], _or_none(_count)] | None = None
    retries: Annotated[int, Field(ge=0, le=RETRIES)] | None = None
    retry_delay: Duration | None = None
    idempotent: bool | None = None
    approval: Annotated[str, _word("required", "none")] | None = None
    approval_timeout: Duration | None = None
    notify: Annotated[NotifyKeys | None, BeforeValidator(_short_for("to"))] = None
    expect_success_within: Duration | None = None
    budget: BudgetKeys | None = None
    pause_after: Annotated[int, Field(ge=1, le=1_000_000)] | None = None
    artifacts: Annotated[list[Annotated[str, PlainValidator(_parsed(_glob))]], BeforeValidator(_listed)] | None = None
