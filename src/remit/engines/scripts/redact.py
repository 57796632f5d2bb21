"""Hides the passwords, tokens and keys that are written into a script, before its text is shown or stored.

What is hidden never holds a shell's operator or a substitution, so that a command cannot pass for a password.
"""

import re
from collections.abc import Iterator

from remit.importers.credential_patterns import Candidate, find_candidates
from remit.model.secrets.credentials import find_credential
from remit.model.secrets.masking import MASK

_NAME = r"(?i:passw(?:or)?d|passphrase|\bpass|_pass|_pwd?|secret|token|(?:api|access|secret|private)_?key)"
_PLAIN = r"""(?:[^\s"'`;&|<>()$\\]|\$(?![({]))"""
_VALUE = re.compile(rf"{_PLAIN}{{1,4096}}")
_ASSIGNMENTS = (
    re.compile(rf"""{_NAME}["'\]]{{0,2}} {{0,20}}(?:=>|:=|=|:) {{0,20}}["'](?![$/~])({_PLAIN}{{3,4096}})"""),
    re.compile(rf"""(?m)^(?:export )?\w{{0,64}}{_NAME} ?= ?["'](?![$/~])((?:{_PLAIN}| ){{3,256}})["']\r?$"""),
    re.compile(rf"(?m)^(?:export )?\w{{0,64}}{_NAME}=(?![$/~.]|(?i:no|yes|true|false|none)\b)({_PLAIN}{{3,4096}})\r?$"),
)
_KEY_BODY = re.compile(
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:\s{1,80}[A-Za-z-]{1,20}: [\w ,.-]{1,80}){0,3}"
    r"(?:\s|\\n){1,80}+((?:[A-Za-z0-9+/=]{40,4096}+(?:\s|\\n){0,80}+){1,200}+[A-Za-z0-9+/=]{0,40}+)"
)
_MOST_IN_A_LINE = 20


def hide_credentials(text: str) -> str:
    """Return a script's text with whatever seems to be a credential replaced."""
    pieces, copied = [], 0
    for start, end in sorted(_find_spans(text)):
        if start >= copied:
            pieces += [text[copied:start], MASK]
        copied = max(copied, end)
    return "".join([*pieces, text[copied:]])


def _find_spans(text: str) -> Iterator[tuple[int, int]]:
    spans = [match.span(1) for pattern in _ASSIGNMENTS for match in pattern.finditer(text)]
    spans += [(match.start(1), match.start(1) + len(match[1].rstrip())) for match in _KEY_BODY.finditer(text)]
    for candidate in find_candidates(text):
        if spans and spans[-1][0] < candidate.start < spans[-1][1]:
            continue
        value = _VALUE.match(text, candidate.start, candidate.end or len(text))
        if value and candidate.is_credential(value[0]) and not _is_code_or_prose(text, candidate, value):
            spans.append(value.span())
    for line in re.finditer(r"[^\n]{16,}", text):
        position = line.start()
        for _ in range(_MOST_IN_A_LINE):
            if not (found := find_credential(text[position : line.end()])):
                break
            if not (value := _VALUE.match(text, position + found.start)):
                break
            if found.kind != "a password in a URL":  # that is a candidate too, which knows where it ends
                spans.append(value.span())
            position = value.end()
    return ((start, end) for start, end in spans if not text.startswith(MASK, start))


def _is_code_or_prose(text: str, candidate: Candidate, value: re.Match[str]) -> bool:
    """Whether what follows a word such as `token` is a variable, a call or an ordinary word."""
    before = text[max(0, candidate.start - 2) : candidate.start]
    if value[0].startswith(("$", "{")) or (before == ": " and re.fullmatch(r"[A-Za-z.,]+", value[0])):
        return True
    is_call_or_argument = re.match(r"[A-Za-z_.]+[(),\[]", text[candidate.start : candidate.start + 80])
    return before.endswith(("=", " ")) and bool(is_call_or_argument)
