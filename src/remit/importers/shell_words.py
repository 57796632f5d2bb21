"""Splits a shell script into words, and finds the quoting that each stands in."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_WORD = {
    "": re.compile(r"""(?:\\.|\$(?!\()|[^\s"'`;&|<>()\\$])++""", re.DOTALL),
    '"': re.compile(r"""(?:\\[^"]|\$(?!\()|[^\s"'`\\$])++""", re.DOTALL),
    "'": re.compile(r"""[^\s"']++"""),
}
_COMMENT = re.compile(r"(?<![^\s;])#.*")


class ShellWord(NamedTuple):
    """A stretch of a script with no blank or quote in it, nor an unquoted operator."""

    start: int
    end: int
    quote: str | None
    """The quote character around the word: empty if there is none, and None if it cannot be told."""


def split_words(script: str) -> Iterator[ShellWord]:
    """Yield the script's words in order, those in comments too.

    After a here-document, `$'` or a backtick within double quotes, the quoting is no longer known.
    """
    nesting, position, is_quoting_known = [""], 0, True
    while position < len(script):
        quote, ahead = nesting[-1], script[position : position + 2]
        if not quote and (comment := _COMMENT.match(script, position)):
            for word in _WORD["'"].finditer(script, position, comment.end()):
                yield ShellWord(word.start(), word.end(), "")
            position = comment.end()
        elif match := _WORD[quote].match(script, position):
            yield ShellWord(position, match.end(), quote if is_quoting_known else None)
            position = match.end()
        else:
            if quote and ahead[0] == quote:
                nesting.pop()
            elif not quote and ahead[0] in "\"'":
                is_quoting_known &= script[position - 1 : position + 1] != "$'"
                nesting.append(ahead[0])
            elif (quote != "'" and ahead == "$(") or (not quote and ahead[0] == "("):
                nesting.append("")
            elif not quote and ahead[0] == ")" and len(nesting) > 1:
                nesting.pop()
            elif (not quote and ahead == "<<") or (quote == '"' and ahead[0] == "`"):
                is_quoting_known = False
            position += 2 if quote != "'" and ahead in ("$(", '\\"') else 1
