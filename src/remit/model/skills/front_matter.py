"""Reads and changes the keys at the top of a skill's, subagent's or command's Markdown file.

It goes by lines, since agents accept much here that is not valid YAML, such as a colon in a description.
"""

import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
_KEY = re.compile(r"""^["']?([A-Za-z_][\w-]*)["']?[ \t]*:""", re.MULTILINE)


def normalize_markdown(text: str) -> str:
    """Drop any byte order mark and Windows line ends, behind which some agents find no front matter."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def read_key(text: str, key: str) -> str:
    """Return a key's value as one line of text, or "" if the file has no such key."""
    written = _split(text)[0].get(key, "").partition(":")[2]
    lines = [line for line in written.splitlines() if not line.startswith("#")]
    value = re.sub(r"^[>|][+-]?\d?(?: |$)", "", " ".join(" ".join(lines).split()))
    if value.startswith('"'):
        with suppress(ValueError):
            return str(json.loads(value))
    return value[1:-1].replace("''", "'") if re.fullmatch(r"""(["']).*\1""", value) else value


def change_keys(text: str, *, drop: Collection[str], put: Mapping[str, str] | None = None) -> str:
    """Return the file without the keys in `drop`, and with those in `put`."""
    entries, body = _split(text)
    if body == text and not put:
        return text
    entries |= {key: f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in (put or {}).items()}
    return f"---\n{''.join(lines for key, lines in entries.items() if key not in drop)}---\n{body}"


def _split(text: str) -> tuple[dict[str, str], str]:
    """Return the lines of each key, and the text below the front matter."""
    if not (found := _FRONT_MATTER.match(text)):
        return {}, text
    keys = list(_KEY.finditer(found[1]))
    ends = [key.start() for key in keys[1:]] + [len(found[1])] * bool(keys)
    return {key[1]: found[1][key.start() : end] for key, end in zip(keys, ends, strict=True)}, text[found.end() :]
