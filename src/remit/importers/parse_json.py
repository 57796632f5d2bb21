"""Reads a file of jobs and parses it as JSON, within size limits and with errors that say how to mend the file."""

import json
import re
import sys
from pathlib import Path
from typing import Any

from remit.model.errors import BadInput, TooLarge
from remit.model.limits import MIB

MAX_FILE_BYTES = 32 * MIB
MAX_VALUES = 2_000_000  # a small JSON value takes far more memory than its text


def read_input(file: Path | None) -> bytes:
    """Return the content of `file`, or of standard input if it is None.

    Raise BadInput if it cannot be a file of jobs.
    """
    try:
        with file.open("rb") if file else open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{error.strerror}.") from error
    if len(content) > MAX_FILE_BYTES:
        raise TooLarge(f"It is larger than the limit of {MAX_FILE_BYTES // MIB} MiB. Split it.")
    if not content.strip():
        raise BadInput("It is empty.")
    if content.startswith(b"SQLite format 3\0"):
        raise BadInput("This is a database, and not a list of jobs.")
    return content


def parse_json(content: bytes | str) -> Any:
    value_count = sum(map(content.count, ",[{")) if isinstance(content, str) else sum(map(content.count, b",[{"))
    if value_count > MAX_VALUES:
        raise TooLarge(f"It holds more than {MAX_VALUES:,} values. Split it.")
    try:
        return json.loads(content, strict=False)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"Line {line} is not UTF-8. Save the file as UTF-8.") from error
    except json.JSONDecodeError as error:
        raise BadInput(
            f"This is not JSON (line {error.lineno}, column {error.colno}). {_suggest_fix(error)}"
        ) from error
    except (RecursionError, ValueError) as error:
        raise BadInput("This JSON is nested too deeply, or has a number that is too long.") from error


def _suggest_fix(error: json.JSONDecodeError) -> str:
    """Return advice for the likely cause of a syntax error."""
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if rest.startswith("```"):
        return "Remove the ``` lines, which are Markdown."
    if rest.startswith(("//", "/*", "#")):
        return "Remove the comments."
    if re.match(r",\s*[]}]", before[-1:] + rest[:1]) or "trailing comma" in error.msg:
        return "Remove the comma after the last item."
    if rest.startswith(("\u00a0", "\u201c", "\u201d", "'")):
        return 'Type plain spaces, and straight double quotes: ".'
    if not rest or "Unterminated" in error.msg:
        return "It ends too soon. Copy all of it."
    if before in ("", "[") or "Extra data" in error.msg:
        return "Remove whatever is printed before or after the jobs, and keep them in one list."
    return f"{error.msg}."
