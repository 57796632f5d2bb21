"""A file of jobs as text, or as JSON."""

import json
import sys
from pathlib import Path
from typing import Any

from remit.model.errors import BadInput, TooLarge
from remit.model.limits import MIB

FILE_BYTES = 32 * MIB


def read_text(file: Path | None) -> str:
    """Of standard input, given None. Bytes that are not UTF-8 cost only the job that holds them."""
    try:
        with file.open("rb") if file else open(sys.stdin.fileno(), "rb", closefd=False) as stream:
            content = stream.read(FILE_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{error.strerror}.") from error
    if len(content) > FILE_BYTES:
        raise TooLarge(f"It is larger than the limit of {FILE_BYTES // MIB} MiB. Split it.")
    if not content.strip():
        raise BadInput("It is empty.")
    if content.startswith(b"SQLite format 3\0"):
        raise BadInput("This is a database, and not a list of jobs.")
    try:
        return content.decode(json.detect_encoding(content), "surrogateescape")
    except UnicodeError as error:
        raise BadInput("This is not text. Save it as UTF-8.") from error


def parse_json(text: str) -> Any:
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}: {error.msg}"
        raise BadInput(f"This is not plain JSON, which has no comments or trailing commas ({where}).") from error
    except (RecursionError, ValueError) as error:
        raise BadInput("This JSON is nested too deeply, or has a number that is too long.") from error
