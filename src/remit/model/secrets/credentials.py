"""Detects credentials that are written into a task's definition.

Such a definition is refused, with no way to override that, so a doubtful case passes.
"""

import re
from functools import cache
from typing import NamedTuple

# Every repeat is bounded, which keeps the search linear.
_TOKENS = {
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{36}|github_pat_\w{82}",
    "a GitLab token": r"glpat-[\w-]{20}",
    "an Anthropic key": r"sk-ant-[a-z]{3,5}\d\d-[\w-]{80}",
    "an OpenAI key": r"sk-[\w-]{20,90}T3BlbkFJ[\w-]{20}",
    "a Google key": r"AIza[\w-]{35}(?![\w-])",
    "an AWS access key": r"A[KS]IA[A-Z2-7]{16}\b",
    "a Slack token": r"xox[abprs]-\d{8,14}-[A-Za-z0-9-]{20}",
    "a Slack webhook": r"hooks\.slack\.com/services/T\w{8,12}/B\w{8,12}/[A-Za-z0-9]{24}",
    "a Discord webhook": r"discord(?:app)?\.com/api/(?:v\d\d?/)?webhooks/\d{17,20}/[\w-]{60}",
    "a Telegram token": r"(?:bot)?\d{8,10}:AA[\w-]{33}(?![\w-])",
    "a Stripe key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{24}",
    "a SendGrid key": r"SG\.[\w-]{22}\.[\w-]{43}",
    "an age key": r"AGE-SECRET-KEY-1[A-Z0-9]{58}",
}
_PRIVATE_KEY = (
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s|\\[rn]){1,80}+"
    r"(?:[A-Za-z-]{1,20}: [^\n]{1,80}\s{1,80}+){0,3}([A-Za-z0-9+/]{40})"
)
_URL_PASSWORD = r"""://([^\s:/@"']{0,128}):([^\s/@?#"']{6,256})@(?!sha\d{3}:)[\w\[$]"""
_BEARER = r"\b[Bb]earer {1,4}([\w.~+/=-]{20,256})"
_ASSIGNMENT = r"""(?<![\w$-])([A-Z][A-Z0-9_]{2,64})=["']?([^\s"';&|]{8,256})"""
_LOGIN = r"""\bcurl [^\n]{0,200}?(?:-u|--user) ["']?[\w.@-]{1,64}:([^\s"']{8,256})"""
_CREDENTIAL_NAME = r"(?i)(?:PASSWORD|PASSWD|PASSPHRASE|_PASS|SECRET|TOKEN|(?:API|SECRET|ACCESS|PRIVATE)_?KEY)$"
_PUBLIC_NAME = r"(?i)PUBLIC|PUBLISHABLE|(?:PAGE|NEXT|SYNC|CONTINUATION|IDEMPOTENCY)_?TOKEN"
_PLACEHOLDER = (
    r"(?i)\$[\w{(]|[{<`]|%[s(]|\*\*\*|\.\.\.|…|xxxx|0{8}|example|your|change.?(?:me|it)|dummy|placeholder|redacted"
    r"|^(?:my|the)?.?(?:password|passwd|secret|token)$|x-oauth-basic"
)
_NAME = r"[A-Z_]+|(?:[A-Za-z]{1,20}\d{0,2}|\d{1,4})(?:[-_./](?:[A-Za-z]{1,20}\d{0,2}|\d{1,4})){1,12}"
_REFERENCE = r"[/~.@]|\w{1,20}://|(?:sha\d{1,3}|md5|arn|env|file):|0x[0-9a-fA-F]{40}$"
_LONGEST_VALUE = 4096


class Credential(NamedTuple):
    """A credential that was found in a text: its kind, in words, and its position."""

    kind: str
    line: int
    """The line of the text that it is on, counted from 1."""
    start: int
    """Where in the text its value starts."""


def find_credential(text: str) -> Credential | None:
    """Return a credential that the text seems to hold, or None. Tokens of well-known shapes are looked for first."""

    def locate(kind: str, match: re.Match[str]) -> Credential:
        return Credential(kind, text.count("\n", 0, match.start()) + 1, match.start(match.lastindex or 0))

    for match in _compile_token_pattern().finditer(text):
        if not re.search(r"(?i)x{6}|0{8}|example|placeholder|redacted", match[0]):
            return locate(list(_TOKENS)[(match.lastindex or 1) - 1], match)
    for match in re.finditer(_PRIVATE_KEY, text):
        if len(set(match[1])) > 4:
            return locate("a private key", match)
    for match in re.finditer(_URL_PASSWORD, text):
        if match[1] != match[2] and not _is_placeholder(match[2]):
            return locate("a password in a URL", match)
    for match in re.finditer(_BEARER, text):
        if _is_literal(match[1].rstrip(".")):
            return locate("a bearer token", match)
    for match in re.finditer(_ASSIGNMENT, text):
        if is_credential_variable(match[1], match[2]):
            return locate(f"a value for {match[1]}", match)
    for match in re.finditer(_LOGIN, text):
        if _is_literal(match[1]):
            return locate("a password", match)
    return None


def is_credential_variable(name: str, value: str) -> bool:
    """Whether a variable is named like a credential, and has a value that looks like a real one."""
    named = re.search(_CREDENTIAL_NAME, name) and not re.search(_PUBLIC_NAME, name)
    return bool(named) and 8 <= len(value) <= _LONGEST_VALUE and _is_literal(value.strip())


@cache
def _compile_token_pattern() -> re.Pattern[str]:
    return re.compile(rf"\b(?:{'|'.join(f'({shape})' for shape in _TOKENS.values())})", re.ASCII)


def _is_placeholder(value: str) -> bool:
    return bool(re.search(_PLACEHOLDER, value) or re.fullmatch(_NAME, value))


def _is_literal(value: str) -> bool:
    """Whether a value mixes letters and digits, and is no word, name, path or hash."""
    mixed = re.search(r"\d", value) and re.search("[A-Za-z]", value)
    return bool(mixed) and not (re.search(r"\s", value) or re.match(_REFERENCE, value) or _is_placeholder(value))
