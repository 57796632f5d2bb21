"""The forms in which a secret can turn up in output, chosen so that ordinary text is left alone."""

import base64
import json
import re
from collections.abc import Iterator
from itertools import accumulate
from urllib.parse import quote, quote_plus, unquote

from remit.model.secrets.secret import SHORTEST_SECRET

_SHORTEST_LINE = 8
_STRUCTURE = re.compile(r"-----.*|#.*|\[[^\]]*\]|.*[{\[:]")  # a PEM header, a comment, or a heading
_URL_PASSWORD = re.compile(r"://[^\s:/@]{0,256}:([^\s/@]{1,1024})@")
_NAMED_PASSWORD = re.compile(r"""(?i)(?:password|pwd|secret|token|key)["']? ?[:=] ?["']?(?!-----)([^\s"'&;,]+)""")
_KIND_CHANGE = re.compile(rb"[a-z](?=[A-Z0-9])|[A-Z](?=[a-z0-9])|[0-9](?=[A-Za-z])")
_RANDOM_CHANGES, _RANDOM_VARIETY = 4, 5


def list_secret_forms(value: str) -> set[bytes]:
    """Return the byte strings to mask for a secret: itself, its lines, passwords in it, and escaped and Base64 forms.

    Each is masked where it appears whole.
    """
    whole = value.strip()
    if len(whole) < SHORTEST_SECRET:
        return set()
    lines = (line.strip() for line in whole.splitlines())
    texts = {line for line in lines if len(line) >= _SHORTEST_LINE and not _STRUCTURE.fullmatch(line)}
    for text in (whole, *_find_embedded_passwords(whole)):
        texts.update(_list_escaped_forms(text))
    return {text.encode(errors="replace") for text in texts} | set(_list_base64_forms(whole.encode(errors="replace")))


def find_random_stretches(form: bytes, size: int) -> Iterator[bytes]:
    """Yield the substrings of `size` bytes that look random, and so are masked even by themselves.

    Part of a token looks random, and the host in a URL does not.
    """
    for word in form.split():
        marks = [0] * (len(word) + 1)
        for change in _KIND_CHANGE.finditer(word):
            marks[change.end()] = 1
        changes = list(accumulate(marks))
        for start in range(len(word) - size + 1):
            stretch = word[start : start + size]
            mixed = changes[start + size - 1] - changes[start] >= _RANDOM_CHANGES
            if (mixed or stretch.isalnum()) and len(set(stretch)) >= _RANDOM_VARIETY:
                yield stretch


def _find_embedded_passwords(whole: str) -> Iterator[str]:
    """Yield the passwords that a program might pick out of a URL, a connection string or a file of settings."""
    for password in {*_URL_PASSWORD.findall(whole), *_NAMED_PASSWORD.findall(whole)}:
        # In postgres://postgres:postgres@host, it is an ordinary word.
        if len(unquote(password)) >= SHORTEST_SECRET and not (password.isalpha() and whole.count(password) > 1):
            yield from (password, unquote(password))


def _list_escaped_forms(text: str) -> Iterator[str]:
    in_json, data = json.dumps(text)[1:-1], text.encode(errors="replace")
    yield from (text, in_json, in_json.replace("/", "\\/"), json.dumps(text, ensure_ascii=False)[1:-1])
    yield from (quote(data), quote(data, safe=""), quote_plus(data))
    yield text.replace("'", "'\\''")  # as `sh -x` shows it


def _list_base64_forms(data: bytes) -> Iterator[bytes]:
    yield from (base64.encodebytes(variant).strip() for variant in (data, data + b"\n"))
    # Inside something longer, as in Basic authentication: the characters that depend on the value alone.
    for before, skipped in enumerate((0, 2, 3)):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            yield encode(bytes(before) + data)[skipped : (before + len(data)) * 4 // 3]
