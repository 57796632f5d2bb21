"""Converts a service's command lines, such as `ExecStart=`, into commands that give the same arguments in a shell."""

import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby

from remit.importers.job import SourceJob
from remit.importers.systemd.environment import DEFAULT_PATH, VARIABLE_NAME
from remit.importers.systemd.syntax import split_quoted, unquote
from remit.importers.systemd.units import SystemdUnit
from remit.model.errors import BadInput

_PREFIXES = re.compile(r"[-@:+!]*")
_REFERENCE = re.compile(r"(\$\$|\$\{[^}:$]*\})")
_SHELL_OPERATORS = ("|", "||", "&&", "&", ">", ">>", "<", "2>&1")


@dataclass(frozen=True)
class ExecCommand:
    """One of a service's commands."""

    script: str
    """The command, quoted for /bin/sh."""
    prefixes: str
    """The signs before its program, such as `-` for a command whose failure is ignored."""
    has_variables: bool
    splits_variables: bool
    """Whether the shell splits a variable into words, in which it must not expand patterns."""


def read_commands(job: SourceJob, service: SystemdUnit, key: str, env: Mapping[str, str]) -> list[ExecCommand]:
    """Return the commands of the setting `key`. `env` has the service's variables."""
    commands = []
    with service.reading(key):
        for line in service.values(key):
            for is_separator, group in groupby(split_quoted(line), key=lambda word: word == ";"):
                if not is_separator:
                    words = [";" if word == r"\;" else unquote(word) for word in group]
                    commands.append(_convert_command(job, service, key, words, env))
    return commands


def _convert_command(
    job: SourceJob, service: SystemdUnit, key: str, words: list[str], env: Mapping[str, str]
) -> ExecCommand:
    prefixes = match[0] if (match := _PREFIXES.match(words[0])) else ""
    program, *arguments = (service.expand(key, word) for word in (words[0].removeprefix(prefixes), *words[1:]))
    if not re.fullmatch(r"/.+|[^/$|~=]+", program) or ("@" in prefixes and not arguments):
        raise BadInput("must start with a program's name or its full path.")
    # systemd does not look in the service's own PATH, and never runs a shell's builtin.
    program = shutil.which(program, path=DEFAULT_PATH) or program
    if operator := next((word for word in arguments if word in _SHELL_OPERATORS), None):
        job.note(service.place_of(key), f"as in systemd, which uses no shell, {operator} is only an argument.")
    literal = [shlex.quote(argument) for argument in arguments]
    quoted = literal if ":" in prefixes else [part for word in arguments for part in _quote_argument(word, env)]
    if ":" not in prefixes and any(_is_split(word) and not VARIABLE_NAME.fullmatch(word[1:]) for word in arguments):
        job.note(service.place_of(key), "as in systemd, an argument such as $NAME/more is dropped. Write ${NAME}/more.")
    start = [shlex.quote(program)]
    if "@" in prefixes:  # of the shells, only bash can give a program another name
        start = ["bash", "-c", shlex.quote(f'exec -a "$0" {start[0]} "$@"')]
    splits = any(part.startswith("$") for part in quoted)
    has_variables = ":" not in prefixes and (splits or any("${" in word.replace("$$", "") for word in arguments))
    return ExecCommand(" ".join([*start, *quoted]), prefixes, has_variables, splits)


def _is_split(word: str) -> bool:
    """Whether systemd takes the whole word for a variable whose value it splits into arguments."""
    return word.startswith("$") and not word.startswith(("${", "$$"))


def _quote_argument(word: str, env: Mapping[str, str]) -> Iterator[str]:
    """Yield shell words that expand as systemd expands `word`. A variable stays one, as it may become a secret."""
    if not _is_split(word):
        yield "".join(map(_quote_piece, filter(None, _REFERENCE.split(word)))) or "''"
    elif re.search(r"""["'\\]""", value := env.get(word[1:], "")):
        # systemd heeds the quotes in such a value, and a shell would not.
        with suppress(ValueError):
            yield from map(shlex.quote, shlex.split(value))
            return
        raise BadInput(f"uses {word[:80]}, whose value has a quote that is not closed.")
    elif VARIABLE_NAME.fullmatch(word[1:]):
        yield word


def _quote_piece(piece: str) -> str:
    if not _REFERENCE.fullmatch(piece):
        return shlex.quote(piece)
    if piece == "$$":
        return "'$'"
    return f'"{piece}"' if VARIABLE_NAME.fullmatch(piece[2:-1]) else ""
