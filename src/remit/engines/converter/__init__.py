"""A program that turns a web page, an image or a PDF into what a model can read.

Its input may have been made to exhaust or to break a parser, so it runs apart from the runner, where it can be limited
and ended. It reads a line of JSON options and then the file, and writes a line of JSON and then any converted file.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Converted:
    """What a conversion gives: text, a file for a model that takes one, or both."""

    caption: str = ""
    """What is shown, and how to get any more."""
    text: str = ""
    media_type: str = ""
    tokens: int = 0
    """Roughly what the file costs a model to read."""
    data: bytes = b""


class Unreadable(Exception):
    """A file cannot be converted. The message says why, to the model."""
