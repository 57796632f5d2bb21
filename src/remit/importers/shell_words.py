"""The words of a shell script, each with the quoting that it stands in."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_WORD = {
    "": re.compile(r"""(?:\\.|\$(?!\()|[^\s"'`;&|<>()\\$])++""", re.DOTALL),
    '"': re.compile(r"""(?:\\[^"]|\$(?!\()|[^\s"'`\\$])++""", re.DOTALL),
    "'": re.compile(r"""[^\s"']++"""),
}
_COMMENT = re.compile(r"(?<![^\s;])#.*")


class Word(NamedTuple):
    start: int
    end: int
    quote: str | None
    """None where it cannot be told."""


def words_of(script: str) -> Iterator[Word]:
    nesting, position, is_sure = [""], 0, True
    while position < len(script):
        quote, ahead = nesting[-1], script[position : position + 2]
        if not quote and (comment := _COMMENT.match(script, position)):
            for word in _WORD["'"].finditer(script, position, comment.end()):
                yield Word(word.start(), word.end(), "")
            position = comment.end()
        elif found := _WORD[quote].match(script, position):
            yield Word(position, found.end(), quote if is_sure else None)
            position = found.end()
        else:
            if quote and ahead[0] == quote:
                nesting.pop()
            elif not quote and ahead[0] in "\"'":
                is_sure &= script[position - 1 : position + 1] != "$'"
                nesting.append(ahead[0])
            elif (quote != "'" and ahead == "$(") or (not quote and ahead[0] == "("):
                nesting.append("")
            elif not quote and ahead[0] == ")" and len(nesting) > 1:
                nesting.pop()
            elif (not quote and ahead == "<<") or (quote == '"' and ahead[0] == "`"):
                is_sure = False
            position += 2 if quote != "'" and ahead in ("$(", '\\"') else 1
