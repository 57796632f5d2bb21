"""Works out the words of a parsed shell command, as far as they can be known before it runs."""

import os
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node

_LONGEST_VALUE = 100_000
_EXPANSIONS = ("simple_expansion", "expansion")
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?[-?][^}]*)?\})")


class CommandWord(NamedTuple):
    """One argument of a command."""

    written: str
    value: str | None
    """What the shell will make of it, or None if only a run can tell."""

    @classmethod
    def literal(cls, text: str) -> "CommandWord":
        return cls(text, text)


@dataclass
class ShellState:
    """What is known of a shell at one point in a script."""

    folder: str | None
    variables: dict[str, str]

    def copy(self) -> "ShellState":
        return ShellState(self.folder, dict(self.variables))

    def set_variable(self, name: str, value: str | None) -> None:
        """Give a variable a value, or with None forget it."""
        if value is None:
            self.variables.pop(name, None)
        else:
            self.variables[name] = value

    def change_folder(self, path: str | None) -> None:
        folder = self.to_full_path(path)
        self.folder = folder and os.path.normpath(folder)

    def keep_common(self, other: "ShellState") -> None:
        """Forget whatever differs in another state, which the shell may or may not have reached."""
        self.folder = self.folder if self.folder == other.folder else None
        self.variables = dict(self.variables.items() & other.variables.items())

    def to_full_path(self, path: str | None) -> str | None:
        """Return a path as seen from the root, or None if that cannot be known."""
        if not path or not (self.folder or os.path.isabs(path)):
            return None
        joined = os.path.join(self.folder or "/", path)
        # Where `..` leads depends on the links before it.
        return joined if ".." in joined.split("/") else "/" + os.path.normpath(joined).lstrip("/")

    def expand_to_words(self, node: "Node") -> list[CommandWord]:
        """Return the arguments that a node becomes. A variable with no quotes may become none, or several."""
        value = self.expand(node)
        if value is not None and node.type in _EXPANSIONS:
            return list(map(CommandWord.literal, value.split()))
        return [CommandWord(get_text(node), value)]

    def expand(self, node: "Node", *, is_start: bool = True) -> str | None:
        """Return a node's text with quotes removed and `~` and variables filled in, or None if it cannot be known."""
        text = get_text(node)
        match node.type:
            case "word" | "number":
                return self._expand_bare_word(text, is_start=is_start)
            case "raw_string":
                return text[1:-1]
            case "string_content":
                return re.sub(r'\\([$`"\\])', r"\1", text)
            case "string":
                return self._expand_string(node)
            case "concatenation":
                return _join([self.expand(part, is_start=not number) for number, part in enumerate(node.children)])
            case "simple_expansion" | "expansion" if variable := _VARIABLE.fullmatch(text):
                name = variable[1] or variable[2]
                return self.folder if name == "PWD" else self.variables.get(name)
            case "command_substitution" if text in ("$(pwd)", "`pwd`"):
                return self.folder
        return None

    def _expand_bare_word(self, text: str, *, is_start: bool) -> str | None:
        if re.search(r"(?<!\\)[*?{]|(?<!\\)\[.*\]", text):
            return None
        value = re.sub(r"\\(.)", r"\1", text)
        if not (is_start and text.startswith("~")):
            return value
        account, slash, rest = value.partition("/")
        return _join([self.variables.get("HOME") if account == "~" else os.path.expanduser(account), slash, rest])

    def _expand_string(self, node: "Node") -> str | None:
        """Expand what is in double quotes. The grammar leaves line ends and some blanks out of its parts."""
        source, copied = node.text or b"", 1
        pieces: list[str | None] = []
        for part in node.named_children:
            text = (part.text or b"").decode(errors="replace")
            blanks = text[: len(text) - len(text.lstrip())] if part.type in _EXPANSIONS else ""
            pieces += [source[copied : part.start_byte - node.start_byte].decode(errors="replace"), blanks]
            pieces.append(self.expand(part))
            copied = part.end_byte - node.start_byte
        return _join([*pieces, source[copied:-1].decode(errors="replace")])


def get_text(node: "Node") -> str:
    text = (node.text or b"").decode(errors="replace")
    return text.strip() if node.type in _EXPANSIONS else text


def _join(pieces: list[str | None]) -> str | None:
    known = [piece for piece in pieces if piece is not None]
    return "".join(known) if len(known) == len(pieces) and sum(map(len, known)) <= _LONGEST_VALUE else None
