"""Moves a job's credentials out of its keys, so that its command gets the same text from secrets."""

import re
import shlex
from bisect import bisect_left
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import PurePosixPath
from typing import Any

from remit.manifest.importers.words import Word, words_of
from remit.model.credentials import find_credential, is_credential_variable
from remit.model.errors import BadInput
from remit.model.limits import ARGUMENT_BYTES
from remit.model.secrets import SHORTEST_SECRET

Keep = Callable[[str, str], str]
"""Given the name that a value would like, and the value: the name of the secret that holds it."""

_MOST_IN_A_COMMAND = 20
_SHELLS = ("sh", "bash", "dash", "ash", "ksh", "zsh")
# A manifest passes a doubtful case, as a refusal would be final. Here a needless secret costs nothing.
_LIKELY = re.compile(
    r"""(?:(?i:(?:passw(?:or)?d|passphrase|_pwd|secret|token|(?:api|access|secret)[-_]?key)(?:=|: ?)"""
    r"""|(?<![a-z])pass=|--(?:password|token|api-key)[ ])"""
    r"""|\b(?:mysql|mariadb)[^\n|;&]{0,200}?[ ]-p|\bsshpass[ ]-p[ ]?|(?i:authorization:[ ](?:basic|bearer|token)[ ]))"""
    r"""(?:["']{0,5}(?![/~.<{-])(?:\\.|[^\s"'$`;&|\\]){6}|'(?![/~\s])[^"']{6}|"(?![/~\s])[^"'$`]{6})"""
    r"""|\bcurl [^\n]{0,200}?(?:-u|--user) ["']{0,5}[\w.@-]{1,64}:[^\s"'$`]{6}"""
    r"""|://[^\s:/@"']{0,128}:(?:\\.|[^\s/@?#"'$`\\]){6,256}@(?!sha\d{3}:)"""
    r"""|(?i:secret_access_key)=["']{0,5}/[A-Za-z0-9+/]{16}"""  # base64, which can start as a path does
)
_PLAIN = re.compile(r"(?:\\.|[^$\\])*+")
_ESCAPE = {"": re.compile(r"\\(.)"), '"': re.compile(r"\\([$`\\])")}
_LABEL = re.compile(r"[\w-]{1,64}=(?=[^=])|-p")
_CANNOT = "its command holds a credential that cannot be moved safely. Put a variable in its place, and import again."


def lift(keys: Mapping[str, Any], stem: str, keep: Keep) -> dict[str, Any]:
    """The keys without their credentials. A secret that has no name of its own is named after `stem`."""
    if found := find_credential(keys.get("prompt", "")):
        raise BadInput(f"its prompt seems to hold {found.kind}, and no secret reaches the gateway. Take it out.")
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


@lru_cache(maxsize=1024)
def _is_credential(name: str, value: str) -> bool:
    if len(value.strip()) < SHORTEST_SECRET:
        return False
    is_named_like_one = is_credential_variable(name, "a1b2c3d4e5") or _LIKELY.search(f"{name}=a1b2c3d4e5")
    if is_named_like_one and (not re.match(r"[/~]|\$[A-Z{(]", value) or _LIKELY.search(f"{name}={value}")):
        return True
    return _holds_one(value)


def _holds_one(text: str) -> bool:
    return bool(find_credential(text) or _LIKELY.search(text))


def _command(argv: list[str], exports: str, secret_for: Callable[[str], str]) -> list[str]:
    is_script = len(argv) == 3 and PurePosixPath(argv[0]).name in _SHELLS and re.fullmatch(r"-[a-z]*c", argv[1])
    # Only a shell can put a variable into an argument.
    shell, script = (argv[:2], argv[2]) if is_script else (["/bin/sh", "-c"], f"exec {shlex.join(argv)}")
    if len(script) > ARGUMENT_BYTES:
        raise BadInput(f"its command is over the limit of {ARGUMENT_BYTES:,} bytes.")
    if not (exports or _holds_one(script)):
        return argv
    for _ in range(_MOST_IN_A_COMMAND + 1):
        if not _holds_one(script):
            return [*shell, exports + script]
        script = _less_the_first(script, secret_for)
    raise BadInput(_CANNOT)


def _less_the_first(script: str, secret_for: Callable[[str], str]) -> str:
    """The whole word goes, such as a URL with a password in it, so that no part of the credential is left."""
    words = list(words_of(script))
    index = bisect_left(words, True, key=lambda word: _holds_one(script[: _end_of(script, word)]))
    if index == len(words) or "PRIVATE KEY" in script or words[index].quote is None:
        raise BadInput(_CANNOT)
    start, end, quote = _literal_part(script, words[index])
    value = script[start:end]
    if escape := _ESCAPE.get(quote or ""):
        if "\\" in value and "`" in script:  # between backticks, a backslash is read twice
            raise BadInput(_CANNOT)
        value = escape.sub(r"\1", value)
    name = secret_for(value)
    reference = {"": f'"${name}"', '"': f"${{{name}}}", "'": f"'\"${name}\"'"}[quote or ""]
    return script[:start] + reference + script[end:]


def _end_of(script: str, word: Word) -> int:
    """A quoted value may have blanks in it."""
    is_value = word.quote and re.search(rf"(?:=|-p ?|word ){word.quote}$", script[max(0, word.start - 8) : word.start])
    return max(word.end, script.find(word.quote or "", word.start)) if is_value else word.end


def _literal_part(script: str, word: Word) -> Word:
    start = label.end() if (label := _LABEL.match(script, word.start, word.end)) else word.start
    word = word._replace(end=_end_of(script, word))
    plain = _PLAIN.match(script, start, word.end) if word.quote != "'" else None
    if not plain or (end := plain.end()) == word.end:
        return word._replace(start=start)
    # Only what comes after a URL's password, or after a token, may stay behind.
    if not (script[end - 1] in "/=?@" and _holds_one(script[:end])):
        raise BadInput(_CANNOT)
    return word._replace(start=start, end=end)
