"""Moves the credentials in an imported job's variables and commands into secrets.

Each credential in a command is replaced by a reference to its secret's variable, quoted so that the program gets
exactly the same text as before. If that cannot be done safely, the job is refused.
"""

import re
import shlex
from bisect import bisect_right
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from remit.importers.credential_patterns import (
    Candidate,
    credential_kind_in_prose,
    find_candidates,
    has_credential,
    sets_short_password,
)
from remit.importers.shell_words import ShellWord, split_words
from remit.model.errors import BadInput
from remit.model.limits import ARGUMENT_BYTES
from remit.model.secrets.credentials import find_credential, is_credential_variable
from remit.model.secrets.secret import SHORTEST_SECRET

AssignSecret = Callable[[str, str], str]
"""A function that takes a preferred name and a value, and returns the name of the secret that holds the value."""

_MAX_PER_COMMAND = 20
_SHELLS = ("sh", "bash", "dash", "ash", "ksh", "zsh")
_MAX_CANDIDATES = 1_000
_NO_EXPANSION = re.compile(r"(?:\\.|[^$`\\])*+")
_ESCAPE = {"": re.compile(r"\\(.)"), '"': re.compile(r"\\([$`\"\\])")}
_NEXT_PARAMETER = re.compile(r"\\?&[\w.-]{1,64}=")
# What a quoted value may hold, by the shell's quote around it and by what opened the value.
_QUOTED_VALUE = {
    ("'", "'"): re.compile(r"[^']*"),
    ("'", '"'): re.compile(r"""[^'"]*"""),
    ('"', '"'): re.compile(r'(?:\\.|[^"\\])*+'),
    ('"', '\\"'): re.compile(r'(?:\\[^"]|[^"\\])*+'),
    ('"', "'"): re.compile(r"""(?:\\[^"]|[^"'\\])*+"""),
}
_CANNOT_MOVE = (
    "its command holds a credential that cannot be moved safely. Put a variable in its place, and import again."
)


def extract_credentials(
    keys: Mapping[str, Any], stem: str, assign_secret: AssignSecret, secret_variables: Collection[str] = ()
) -> dict[str, Any]:
    """Return the manifest keys with each credential replaced by a secret, or raise BadInput if one cannot be.

    A variable's secret is named after the variable, and one from a command after `stem`. The variables in
    `secret_variables` count as credentials whatever they hold.
    """
    if kind := credential_kind_in_prose(keys.get("prompt", "")):
        raise BadInput(f"its prompt seems to hold {kind}, and no secret reaches the gateway. Take it out.")
    variables, secrets = keys.get("env", {}), set()

    def add_secret(name: str, value: str) -> str:
        secrets.add(secret := assign_secret(name, value))
        return secret

    env = {name: value for name, value in plain_variables(variables).items() if name not in secret_variables}
    secret_names = {name: add_secret(name, value) for name, value in variables.items() if name not in env}
    exports = "".join(f'export {name}="${secret}"; ' for name, secret in secret_names.items() if name != secret)
    result = {key: env if key == "env" else value for key, value in keys.items() if key != "env" or env}
    for key in ("shell", "precheck", "verify"):
        if key in keys:
            result[key] = _rewrite_command(keys[key], exports, lambda value: add_secret(f"{stem}_SECRET", value))
    if secrets:
        result["permissions"] = keys["permissions"] | {"secrets": sorted(secrets)}
    return result


def list_values(keys: Mapping[str, Any]) -> list[str]:
    """Return the credentials that `extract_credentials` would move out of the manifest keys."""
    values: list[str] = []

    def record(name: str, value: str) -> str:
        values.append(value)
        return name

    extract_credentials(keys, "JOB", record)
    return values


def hide_credentials(argv: list[str]) -> list[str]:
    """Return the command with a placeholder for each credential."""
    return _rewrite_command(argv, "", lambda _: "SECRET")


def plain_variables(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that hold no credential."""
    return {name: value for name, value in env.items() if not _is_credential(name, value)}


def has_short_password(keys: Mapping[str, Any]) -> bool:
    """Whether the keys seem to hold a password that is too short to be a secret, and so stays where it is."""
    variables = (f"{name}={value}" for name, value in keys.get("env", {}).items())
    return sets_short_password("\n".join([*variables, *keys.get("shell", ()), *keys.get("verify", ())]))


@lru_cache(maxsize=1024)
def _is_credential(name: str, value: str) -> bool:
    if len(value.strip()) < SHORTEST_SECRET:
        return False
    after_name = (candidate for candidate in find_candidates(f"{name}=") if candidate.start > len(name))
    return (
        any(candidate.is_credential(value) for candidate in after_name)
        or is_credential_variable(name, value)
        or has_credential(value)
    )


def _rewrite_command(argv: list[str], exports: str, secret_for: Callable[[str], str]) -> list[str]:
    """Return the command with `exports` before it and a variable for each credential. With neither, it is unchanged."""
    is_script = len(argv) == 3 and PurePosixPath(argv[0]).name in _SHELLS and re.fullmatch(r"-[a-z]*c", argv[1])
    # Only a shell can put a variable into an argument.
    shell, script = (argv[:2], argv[2]) if is_script else (["/bin/sh", "-c"], f"exec {shlex.join(argv)}")
    if len(script) > ARGUMENT_BYTES:
        raise BadInput(f"its command is over the limit of {ARGUMENT_BYTES:,} bytes.")
    for moved in range(_MAX_PER_COMMAND + 1):
        if not (found := _find_next_credential(script)):
            return [*shell, exports + script] if exports or moved else argv
        (start, end, quote), value = found
        name = secret_for(value)
        reference = {"": f'"${name}"', '"': f"${{{name}}}", "'": f"'\"${name}\"'"}[quote or ""]
        script = script[:start] + reference + script[end:]
    raise BadInput(
        f"its command holds more than {_MAX_PER_COMMAND} credentials. Put variables in their place, and import again."
    )


@lru_cache(maxsize=1)  # a crontab's line is searched for its import id, and again for its name
def _find_next_credential(script: str) -> tuple[ShellWord, str] | None:
    """Return the position and value of a credential in the script, if it has one.

    What is around the credential, such as a URL's host, is not included, so that it stays for review.
    """
    candidates = list(islice(find_candidates(script), _MAX_CANDIDATES + 1))
    if known_format := find_credential(script):
        candidates.append(Candidate(known_format.start, None, is_sure=True))
    if len(candidates) > _MAX_CANDIDATES or (known_format and "PRIVATE KEY" in script):
        raise BadInput(_CANNOT_MOVE)
    words = list(split_words(script)) if candidates else []
    for candidate in candidates:
        index = bisect_right(words, candidate.start, key=lambda word: word.end)
        if index == len(words) or (word := words[index]).start > candidate.start:
            continue
        span = ShellWord(candidate.start, candidate.end or _find_value_end(script, word, candidate.start), word.quote)
        written = script[span.start : span.end]
        value = escape.sub(r"\1", written) if (escape := _ESCAPE.get(word.quote or "")) else written
        if candidate.is_credential(value) and not (escape and written[0] in "$`"):
            if not _can_move(script, word, span, is_whole=bool(candidate.end)):
                raise BadInput(_CANNOT_MOVE)
            return span, value
    if known_format:
        raise BadInput(_CANNOT_MOVE)
    return None


def _find_value_end(script: str, word: ShellWord, start: int) -> int:
    """Return where the value that begins at `start`, within `word`, ends."""
    prefix, before = script[word.start : start], script[max(0, word.start - 2) : word.start]
    opener = before if (word.quote, before) == ('"', '\\"') else before[-1:]
    # A quoted value may have blanks in it, as may one in a quoted `--password=…` or `user:…`.
    is_argument = not prefix or prefix[0] == "-" or prefix[-1] in ":,%"
    if (
        is_argument
        and (pattern := _QUOTED_VALUE.get((word.quote or "", opener)))
        and (match := pattern.match(script, start))
    ):
        return match.end()
    return match.start() if (match := _NEXT_PARAMETER.search(script, start, word.end)) else word.end


def _can_move(script: str, word: ShellWord, span: ShellWord, *, is_whole: bool) -> bool:
    """Whether the shell takes all of `span` literally, and no part of the credential would stay behind."""
    written, after = script[span.start : span.end], script[span.end : span.end + 2]
    if word.quote is None or (is_whole and span.end > word.end):
        return False
    if not is_whole and re.match(r"[\"']\w" if word.quote else r"[\"'][^\s\"']", after):
        return False
    if word.quote == "'":
        return True
    if "\\" in written and "`" in script:  # between backticks, a backslash is read twice
        return False
    closes_an_expansion = "}" in written and "${" in script[word.start : span.start]
    return bool(_NO_EXPANSION.fullmatch(written)) and not closes_an_expansion
