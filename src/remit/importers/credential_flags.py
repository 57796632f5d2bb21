"""What comes before a credential in a command, such as `--token ` or `mysql -p`.

A manifest passes a doubtful case, as a refusal would be final. In an import a needless secret costs nothing.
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
_SURE = (
    r"(?i:passw(?:or)?d|passphrase|(?<!by)(?<!com)pass(?!: )|pwd|[_-]pw|secret|token|bearer"
    r"|(?:api|access|secret|private)[-_]?key(?:_base)?)"
)
_DOUBTFUL = r"(?i:key|auth|sig|signature|appid|code|cookie|session|sessionid)"
_NAME = r"(?<![\w$-])(?<!\$\{)[\w-]{0,64}?"
_IS = rf"(?:=|{_QUOTES}:{_BLANKS}){_QUOTES}"
_FLAG = r"(?<![\w-])--?(?!-?no-)[\w-]{0,64}?"
_THEN = rf"[ \t]{_BLANKS}(?!-){_QUOTES}"
_LATER = rf"\b[^\n|;]{{0,500}}?\s{_QUOTES}"
_USER = rf"\b(?:curl|lftp|smbclient){_LATER}(?:-[a-zA-Z]{{0,5}}[uU]|--(?:proxy-)?user)=?{_BLANKS}{_QUOTES}"
_WEBHOOK = r"hooks\.slack\.com/\w{1,20}/|discord(?:app)?\.com/api/(?:v\d\d?/)?webhooks/|webhook\.office\.com/\w{1,20}/"

# A group is the value. Without one, the value follows. Those that know where it ends come first.
_SHAPES = (
    (r"""://[^\s:/"']{0,128}:(?!\d{1,5}[/?])([^\s"'@]{0,256}(?:@[^\s"'@/?]{0,256}){0,4})@(?!sha\d)""", True),
    (r"https?://([\w-]{16,256})@", False),
    (rf"(?:{_WEBHOOK})([\w/@-]{{16,512}})", True),
    (r"hc-ping\.com/([\w-]{16,64})", True),
    (r"(?<![0-9])([0-9]{6,12}:AA[\w-]{30,64})", True),  # a Telegram bot's
    (rf"{_USER}([\w-]{{16,256}}):(?![^\s\"'])", False),
    (rf"{_USER}[\w.@+\\/${{}}-]{{0,64}}[:,%]{_QUOTES}", True),
    (rf"(?i:authorization){_QUOTES}:{_BLANKS}{_QUOTES}(?:[A-Za-z-]{{2,20}}[ \t]{_BLANKS})?+{_QUOTES}", True),
    (rf"{_NAME}{_SURE}{_IS}", True),
    (rf"{_FLAG}{_SURE}{_THEN}", True),
    (rf"\b(?:mysql\w{{0,10}}|mariadb|7z[ar]?){_LATER}-p{_QUOTES}", True),
    (rf"\b(?:sshpass(?=\s{{1,20}}-p)|mongo\w{{0,10}}|(?:docker|podman) login){_LATER}-p{_BLANKS}{_QUOTES}", True),
    (rf"\b(?:sqlcmd|mosquitto_[ps]ub|ipmitool|(?:un)?zip){_LATER}-P{_BLANKS}{_QUOTES}", True),
    (rf"\b(?:redis-cli{_LATER}-a|ldap[a-z]{{3,6}}{_LATER}-w){_THEN}", True),
    (rf"{_NAME}{_DOUBTFUL}{_IS}", False),
    (rf"{_FLAG}{_DOUBTFUL}{_THEN}", False),
)
_RANDOM = re.compile(r"(?=\D*\d)(?=[^A-Za-z]*[A-Za-z])(?!.*\.[a-z]{2,4}$)[^\s*,]{8,}")
_PATH = re.compile(r"~?\.{0,2}/|~$")
_BASE64 = re.compile(r"(?=.*[A-Z])(?=.*\d)[A-Za-z0-9+/=]{20,}")
_IN_PROSE = re.compile(r"""[^\s"'`&]{0,256}""")
_SHORT = re.compile(
    rf"""(?i:passw(?:or)?d|_pwd|_pass)={_QUOTES}(?!(?i:no|yes|true|false|none)\b)\w[^\s"'$`;&|\\]{{2,4}}(?![^\s"';&|])"""
)


class Label(NamedTuple):
    start: int
    """Of the value."""
    end: int | None
    """None if it ends with its word."""
    is_sure: bool
    """Otherwise the value must look random: `key=` is often no credential."""

    def fits(self, value: str) -> bool:
        if len(value.strip()) < SHORTEST_SECRET or re.match(r"\$(?:[{(]|[A-Z_][A-Z0-9_]*\b)", value):
            return False
        if _PATH.match(value) and not _BASE64.fullmatch(value):
            return False
        return self.is_sure or bool(_RANDOM.fullmatch(value))


def labels_in(text: str) -> Iterator[Label]:
    for pattern, is_sure in _shapes():
        for found in pattern.finditer(text):
            yield Label(*found.span(1), is_sure) if pattern.groups else Label(found.end(), None, is_sure)


def holds_one(text: str) -> bool:
    """Of text that no shell reads."""
    return bool(find_credential(text)) or any(label.fits(_after(label, text)) for label in labels_in(text))


def kind_in_prose(text: str) -> str | None:
    """Words often follow `token:` in a sentence, so here every value must look random."""
    if found := find_credential(text):
        return found.kind
    if re.search(r"[0-9][A-Za-z]|[A-Za-z][0-9]", text):
        for label in labels_in(text):
            value = _after(label, text).rstrip(".,;)")
            is_meant = label.is_sure or re.search(r"[?&][\w-]+=$", text[max(0, label.start - 64) : label.start])
            if is_meant and label._replace(is_sure=False).fits(value):
                return "a password or a token"
    return None


def holds_a_short_one(text: str) -> bool:
    """One that is too short to be a secret."""
    return bool(_SHORT.search(text))


def _after(label: Label, text: str) -> str:
    return text[label.start : label.end or (found.end() if (found := _IN_PROSE.match(text, label.start)) else None)]


@cache
def _shapes() -> list[tuple[re.Pattern[str], bool]]:
    return [(re.compile(shape), is_sure) for shape, is_sure in _SHAPES]
