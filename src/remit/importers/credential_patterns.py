"""Finds likely credentials in text by what comes before them, such as `--token ` or `mysql -p`.

This is more suspicious than the check on manifests, which must pass a doubtful case because its refusal is final. In an
import, a needless secret costs nothing.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from remit.model.secrets.credentials import find_credential
from remit.model.secrets.secret import SHORTEST_SECRET

# Every repeat is bounded, which keeps the search linear.
_QUOTES = r"""(?:\\?["']){0,5}+"""
_BLANKS = r"[ \t]{0,20}+"
# Words that name a credential, such as `password`, and words that only may, such as `key`.
_SURE_WORD = (
    r"(?i:passw(?:or)?d|passphrase|(?<!by)(?<!com)pass(?!: )|pwd|[_-]pw|secret|token|bearer"
    r"|(?:api|access|secret|private)[-_]?key(?:_base)?)"
)
_DOUBTFUL_WORD = r"(?i:key|auth|sig|signature|appid|code|cookie|session|sessionid)"
# The parts around such a word: in `DB_PASSWORD=` and in `--db-password `.
_NAME = r"(?<![\w$-])(?<!\$\{)[\w-]{0,64}?"
_ASSIGN = rf"(?:=|{_QUOTES}:{_BLANKS}){_QUOTES}"
_FLAG = r"(?<![\w-])--?(?!-?no-)[\w-]{0,64}?"
_NEXT_ARG = rf"[ \t]{_BLANKS}(?!-){_QUOTES}"
# From a program's name to one of its later arguments.
_LATER = rf"\b[^\n|;]{{0,500}}?\s{_QUOTES}"
_USER = rf"\b(?:curl|lftp|smbclient){_LATER}(?:-[a-zA-Z]{{0,5}}[uU]|--(?:proxy-)?user)=?{_BLANKS}{_QUOTES}"
_WEBHOOK = r"hooks\.slack\.com/\w{1,20}/|discord(?:app)?\.com/api/(?:v\d\d?/)?webhooks/|webhook\.office\.com/\w{1,20}/"

# Each is a regex, and whether what it finds is surely a credential. If the regex has a group, that is the value.
# Otherwise the value follows the match. Those with a group come first, as they know where the value ends.
_PATTERNS = (
    (r"""://[^\s:/"']{0,128}:(?!\d{1,5}[/?])([^\s"'@]{0,256}(?:@[^\s"'@/?]{0,256}){0,4})@(?!sha\d)""", True),
    (r"https?://([\w-]{16,256})@", False),
    (rf"(?:{_WEBHOOK})([\w/@-]{{16,512}})", True),
    (r"hc-ping\.com/([\w-]{16,64})", True),
    (r"(?<![0-9])([0-9]{6,12}:AA[\w-]{30,64})", True),  # a Telegram bot's
    (rf"{_USER}([\w-]{{16,256}}):(?![^\s\"'])", False),
    (rf"{_USER}[\w.@+\\/${{}}-]{{0,64}}[:,%]{_QUOTES}", True),
    (rf"(?i:authorization){_QUOTES}:{_BLANKS}{_QUOTES}(?:[A-Za-z-]{{2,20}}[ \t]{_BLANKS})?+{_QUOTES}", True),
    (rf"{_NAME}{_SURE_WORD}{_ASSIGN}", True),
    (rf"{_FLAG}{_SURE_WORD}{_NEXT_ARG}", True),
    (rf"\b(?:mysql\w{{0,10}}|mariadb|7z[ar]?){_LATER}-p{_QUOTES}", True),
    (rf"\b(?:sshpass(?=\s{{1,20}}-p)|mongo\w{{0,10}}|(?:docker|podman) login){_LATER}-p{_BLANKS}{_QUOTES}", True),
    (rf"\b(?:sqlcmd|mosquitto_[ps]ub|ipmitool|(?:un)?zip){_LATER}-P{_BLANKS}{_QUOTES}", True),
    (rf"\b(?:redis-cli{_LATER}-a|ldap[a-z]{{3,6}}{_LATER}-w){_NEXT_ARG}", True),
    (rf"{_NAME}{_DOUBTFUL_WORD}{_ASSIGN}", False),
    (rf"{_FLAG}{_DOUBTFUL_WORD}{_NEXT_ARG}", False),
)
_LOOKS_RANDOM = re.compile(r"(?=\D*\d)(?=[^A-Za-z]*[A-Za-z])(?!.*\.[a-z]{2,4}$)[^\s*,]{8,}")
_PATH = re.compile(r"~?\.{0,2}/|~$")
_BASE64 = re.compile(r"(?=.*[A-Z])(?=.*\d)[A-Za-z0-9+/=]{20,}")
_VALUE_IN_PROSE = re.compile(r"""[^\s"'`&]{0,256}""")
_SHORT_PASSWORD = re.compile(
    rf"""(?i:passw(?:or)?d|_pwd|_pass)={_QUOTES}(?!(?i:no|yes|true|false|none)\b)\w[^\s"'$`;&|\\]{{2,4}}(?![^\s"';&|])"""
)
_STATED_IN_PROSE = re.compile(
    r"(?i)(?:\b|_)(?:pass(?:word|wd|phrase|code)?|pwd?|pin|secret|token|key|login|cred(?:ential)?s?)\b"
    r"""(?:[^\n]{0,60}?(?:\b(?:is|was|to|now)\b|[:=])\s{0,5}+(?P<stated>\S{1,256})|\s{1,5}+(?P<next>\S{1,256}))"""
)
_GIVES_PASSWORD = re.compile(
    r"(?i)\b(?:pass(?:word|wd|phrase)|pwd?)\b(?:\s{0,5}[:=]|[^\n]{0,60}?(?:\b(?:is|was)\b|[:=])\s{0,5}\S{1,256}$)",
    re.MULTILINE,
)
_LONG_WORD = re.compile(r"[A-Za-z0-9+]{16,}")


class Candidate(NamedTuple):
    """A position in some text where a credential may be, to judge by what comes before it."""

    start: int
    """Where the value starts."""
    end: int | None
    """Where the value ends, or None if it ends with its word."""
    is_sure: bool
    """Whether the context alone shows a credential. If not, the value must look random, as after `key=`."""

    def is_credential(self, value: str) -> bool:
        """Whether `value`, found at this position, is a credential. A short value, a variable or a path is not."""
        if len(value.strip()) < SHORTEST_SECRET or re.match(r"\$(?:[{(]|[A-Z_][A-Z0-9_]*\b)", value):
            return False
        if _PATH.match(value) and not _BASE64.fullmatch(value):
            return False
        return self.is_sure or bool(_LOOKS_RANDOM.fullmatch(value))


def find_candidates(text: str) -> Iterator[Candidate]:
    """Yield each position in `text` where a credential may be, in the order of the patterns."""
    for pattern, is_sure in _compiled_patterns():
        for match in pattern.finditer(text):
            yield Candidate(*match.span(1), is_sure) if pattern.groups else Candidate(match.end(), None, is_sure)


def has_credential(text: str) -> bool:
    """Whether text that no shell reads, such as a variable's value, holds a credential."""
    return bool(find_credential(text)) or any(
        candidate.is_credential(_value_at(candidate, text)) for candidate in find_candidates(text)
    )


def credential_kind_in_prose(text: str) -> str | None:
    """Return the kind of credential that prose seems to hold, if any.

    Ordinary words often follow `token:` in a sentence, so here every value must look random.
    """
    if known_format := find_credential(text):
        return known_format.kind
    if re.search(r"[0-9][A-Za-z]|[A-Za-z][0-9]", text):
        for candidate in find_candidates(text):
            value = _value_at(candidate, text).rstrip(".,;)")
            is_labelled = candidate.is_sure or re.search(
                r"[?&][\w-]+=$", text[max(0, candidate.start - 64) : candidate.start]
            )
            if is_labelled and candidate._replace(is_sure=False).is_credential(value):
                return "a password or a token"
    return None


def may_mention_credential(text: str) -> bool:
    """Whether a person's remark may give a credential away, in any wording. It errs towards yes."""
    if has_credential(text) or sets_short_password(text) or _GIVES_PASSWORD.search(text):
        return True
    values = [match["stated"] or match["next"] for match in _STATED_IN_PROSE.finditer(text)]
    is_stated = any(
        len(value) > 3 and re.search(r"[0-9!$]|[a-z][A-Z]", value) and not _PATH.match(value) for value in values
    )
    return is_stated or any(map(looks_random, _LONG_WORD.findall(text)))


def looks_random(value: str) -> bool:
    """Whether a value has a long stretch of mixed letters and digits, and is no path, address or file name."""
    if len(value) > 4096 or "://" in value or not Candidate(0, None, is_sure=False).is_credential(value):
        return False
    return any(map(_LOOKS_RANDOM.fullmatch, re.findall(r"[A-Za-z0-9]{8,}", value)))


def sets_short_password(text: str) -> bool:
    """Whether `text` seems to set a password that is too short to be stored as a secret."""
    return bool(_SHORT_PASSWORD.search(text))


def _value_at(candidate: Candidate, text: str) -> str:
    end = candidate.end or (match.end() if (match := _VALUE_IN_PROSE.match(text, candidate.start)) else None)
    return text[candidate.start : end]


@cache
def _compiled_patterns() -> list[tuple[re.Pattern[str], bool]]:
    return [(re.compile(pattern), is_sure) for pattern, is_sure in _PATTERNS]
