"""Moves a job's credentials out of its keys, so that its command gets the same text from secrets."""

import re
import shlex
from bisect import bisect_right
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import PurePosixPath
from typing import Any

from remit.importers.credential_flags import Label, holds_a_short_one, holds_one, kind_in_prose, labels_in
from remit.importers.shell_words import Word, words_of
from remit.model.errors import BadInput
from remit.model.limits import ARGUMENT_BYTES
from remit.model.secrets.credentials import find_credential, is_credential_variable
from remit.model.secrets.secret import SHORTEST_SECRET

Keep = Callable[[str, str], str]
"""Given the name that a value would like, and the value: the name of the secret that holds it."""

_MOST_IN_A_COMMAND = 20
_SHELLS = ("sh", "bash", "dash", "ash", "ksh", "zsh")
_MOST_LABELS = 1_000
_PLAIN = re.compile(r"(?:\\.|[^$`\\])*+")
_ESCAPE = {"": re.compile(r"\\(.)"), '"': re.compile(r"\\([$`\"\\])")}
_NEXT_PARAMETER = re.compile(r"\\?&[\w.-]{1,64}=")
# What a quoted value may hold, by the shell's quote around it and by what opened the value.
_QUOTED = {
    ("'", "'"): re.compile(r"[^']*"),
    ("'", '"'): re.compile(r"""[^'"]*"""),
    ('"', '"'): re.compile(r'(?:\\.|[^"\\])*+'),
    ('"', '\\"'): re.compile(r'(?:\\[^"]|[^"\\])*+'),
    ('"', "'"): re.compile(r"""(?:\\[^"]|[^"'\\])*+"""),
}
_CANNOT = "its command holds a credential that cannot be moved safely. Put a variable in its place, and import again."


def lift(keys: Mapping[str, Any], stem: str, keep: Keep) -> dict[str, Any]:
    """The keys without their credentials. A secret that has no name of its own is named after `stem`."""
    if kind := kind_in_prose(keys.get("prompt", "")):
        raise BadInput(f"its prompt seems to hold {kind}, and no secret reaches the gateway. Take it out.")
    given, secrets = keys.get("env", {}), set()

    def kept(name: str, value: str) -> str:
        secrets.add(secret := keep(name, value))
        return secret

    env = plain_variables(given)
    named = {name: kept(name, value) for name, value in given.items() if name not in env}
    exports = "".join(f'export {name}="${secret}"; ' for name, secret in named.items() if name != secret)
    lifted = {key: env if key == "env" else value for key, value in keys.items() if key != "env" or env}
    for key in ("shell", "verify"):
        if key in keys:
            lifted[key] = _command(keys[key], exports, lambda value: kept(f"{stem}_SECRET", value))
    if secrets:
        lifted["permissions"] = keys["permissions"] | {"secrets": sorted(secrets)}
    return lifted


def hidden(argv: list[str]) -> list[str]:
    return _command(argv, "", lambda _: "SECRET")


def plain_variables(env: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in env.items() if not _is_credential(name, value)}


def holds_a_short_password(keys: Mapping[str, Any]) -> bool:
    """No secret can be as short, so it stays where it is."""
    variables = (f"{name}={value}" for name, value in keys.get("env", {}).items())
    return holds_a_short_one("\n".join([*variables, *keys.get("shell", ()), *keys.get("verify", ())]))


@lru_cache(maxsize=1024)
def _is_credential(name: str, value: str) -> bool:
    if len(value.strip()) < SHORTEST_SECRET:
        return False
    named = (label for label in labels_in(f"{name}=") if label.start > len(name))
    return any(label.fits(value) for label in named) or is_credential_variable(name, value) or holds_one(value)


def _command(argv: list[str], exports: str, secret_for: Callable[[str], str]) -> list[str]:
    is_script = len(argv) == 3 and PurePosixPath(argv[0]).name in _SHELLS and re.fullmatch(r"-[a-z]*c", argv[1])
    # Only a shell can put a variable into an argument.
    shell, script = (argv[:2], argv[2]) if is_script else (["/bin/sh", "-c"], f"exec {shlex.join(argv)}")
    if len(script) > ARGUMENT_BYTES:
        raise BadInput(f"its command is over the limit of {ARGUMENT_BYTES:,} bytes.")
    for moved in range(_MOST_IN_A_COMMAND + 1):
        if not (found := _first_in(script)):
            return [*shell, exports + script] if exports or moved else argv
        (start, end, quote), value = found
        name = secret_for(value)
        reference = {"": f'"${name}"', '"': f"${{{name}}}", "'": f"'\"${name}\"'"}[quote or ""]
        script = script[:start] + reference + script[end:]
    raise BadInput(
        f"its command holds more than {_MOST_IN_A_COMMAND} credentials. Put variables in their place, and import again."
    )


@lru_cache(maxsize=1)  # a crontab's line is searched for its mark, and again for its name
def _first_in(script: str) -> tuple[Word, str] | None:
    """A credential's place and its value. What is around it, such as a URL's host, stays for review."""
    labels = list(islice(labels_in(script), _MOST_LABELS + 1))
    if known := find_credential(script):
        labels.append(Label(known.start, None, is_sure=True))
    if len(labels) > _MOST_LABELS or (known and "PRIVATE KEY" in script):
        raise BadInput(_CANNOT)
    words = list(words_of(script)) if labels else []
    for label in labels:
        index = bisect_right(words, label.start, key=lambda word: word.end)
        if index == len(words) or (word := words[index]).start > label.start:
            continue
        place = Word(label.start, label.end or _end_of(script, word, label.start), word.quote)
        written = script[place.start : place.end]
        value = escape.sub(r"\1", written) if (escape := _ESCAPE.get(word.quote or "")) else written
        if label.fits(value) and not (escape and written[0] in "$`"):
            if not _can_move(script, word, place, is_whole=bool(label.end)):
                raise BadInput(_CANNOT)
            return place, value
    if known:
        raise BadInput(_CANNOT)
    return None


def _end_of(script: str, word: Word, start: int) -> int:
    lead, before = script[word.start : start], script[max(0, word.start - 2) : word.start]
    opener = before if (word.quote, before) == ('"', '\\"') else before[-1:]
    # A quoted value may have blanks in it, as may one in a quoted `--password=…` or `user:…`.
    is_argument = not lead or lead[0] == "-" or lead[-1] in ":,%"
    if is_argument and (held := _QUOTED.get((word.quote or "", opener))) and (found := held.match(script, start)):
        return found.end()
    return found.start() if (found := _NEXT_PARAMETER.search(script, start, word.end)) else word.end


def _can_move(script: str, word: Word, place: Word, *, is_whole: bool) -> bool:
    """Whether the shell takes all of it literally, and no part of it would stay behind."""
    written, after = script[place.start : place.end], script[place.end : place.end + 2]
    if word.quote is None or (is_whole and place.end > word.end):
        return False
    if not is_whole and re.match(r"[\"']\w" if word.quote else r"[\"'][^\s\"']", after):
        return False
    if word.quote == "'":
        return True
    if "\\" in written and "`" in script:  # between backticks, a backslash is read twice
        return False
    closes_an_expansion = "}" in written and "${" in script[word.start : place.start]
    return bool(_PLAIN.fullmatch(written)) and not closes_an_expansion
