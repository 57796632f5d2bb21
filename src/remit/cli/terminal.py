"""Prints styled text, tables and JSON for the commands, and asks their yes-or-no questions."""

import json
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import typer

from remit.model.advice import Command, Step, get_parts
from remit.model.errors import Refused
from remit.model.text.safe_text import escape_invisible

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Span = str | tuple[str, str]
"""Text, or text and its style."""
Line = Span | list[Span]

_MIN_LAST_COLUMN_WIDTH = 10


class Terminal:
    """A command's output, on standard output or standard error. Control characters in text are shown escaped.

    With `--json`, standard output gets one document, and warnings and questions go to standard error.
    """

    def __init__(self, as_json: bool, *, stderr: bool = False) -> None:
        self.as_json = as_json
        self._stderr = stderr or as_json

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(stderr=self._stderr, highlight=False, soft_wrap=True)

    @property
    def can_ask(self) -> bool:
        """Whether a person is at a terminal, to see a question and answer it."""
        return sys.stdin is not None and sys.stdin.isatty() and (sys.stderr if self._stderr else sys.stdout).isatty()

    def print_json(self, data: Any) -> None:
        """Print a JSON document on standard output, indented if that is a terminal."""
        print(json.dumps(data, indent=2 if sys.stdout.isatty() else None))

    def print_line(self, *spans: Span) -> None:
        """Print spans of text as one line, without wrapping it. With no spans, print a blank line."""
        self._console.print(_to_rich_text(list(spans)))

    def print_paragraph(self, message: str, style: str = "") -> None:
        """Print a message, wrapped to the terminal's width.

        If the message does not fit on one line and ends with a command, the command gets a line of its own, so that it
        can be copied. The command is found by the message's steps, so join messages with `+`: an f-string loses them.
        """
        text = _to_rich_text((message, style), one_line=True)
        prose, command = _split_at_command(message)
        if self._console.is_terminal and text.cell_len > self._console.width and command:
            self.print_paragraph(prose.rstrip(), style)
            self._write_lines([_to_rich_text((f"  {command}", "bold cyan"), one_line=True)])
        else:
            self._write_lines(self._wrap(text, 0))

    def print_warning(self, message: str) -> None:
        """Print a message as a yellow paragraph."""
        self.print_paragraph(message, "yellow")

    def print_suggestion(self, purpose: str, command: Command) -> None:
        """Print a `remit` command that the reader may want next, as in "To go on: remit resume job"."""
        self.print_shell_suggestion(purpose, str(command))

    def print_shell_suggestion(self, purpose: str, command_line: str) -> None:
        """Print a suggestion that is more than one `remit` command, such as a pipeline with git in it."""
        self.print_line((f"{purpose}: ", "dim"), (command_line, "bold cyan"))

    def print_heading(self, title: str) -> None:
        self.print_line()
        self.print_line((title, "bold"))

    def print_quote(self, text: str, style: str = "") -> None:
        """Print text from a task or a run behind a bar, so that it cannot pass for Remit's own words.

        An arrow in place of the bar marks the rest of a line that was folded.
        """
        lines = [self._wrap(_to_rich_text((line, style)), 4) for line in text.rstrip("\n").split("\n")]
        self._write_lines(
            _to_rich_text(("  ↪ " if n else "  │ ", "dim")) + row for rows in lines for n, row in enumerate(rows)
        )

    def print_diff(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.print_quote(line, {"+": "green", "-": "red", "@": "dim"}.get(line[:1], ""))

    def print_fields(self, rows: Iterable[tuple[str, Line | None]]) -> None:
        """Print labels and values in two columns.

        A row with no value is left out, and a row with an empty label continues the one before.
        """
        shown = [(label, _to_rich_text(value, one_line=True)) for label, value in rows if value]
        width = max(12, *(len(label) + 1 for label, _ in shown)) if shown else 0
        for label, value in shown:
            for number, row in enumerate(self._wrap(value, width + 3)):
                self._write_lines([_to_rich_text((f"  {'' if number else label:<{width}} ", "dim")) + row])

    def print_table(self, headings: Sequence[str], rows: Iterable[Sequence[Line]]) -> None:
        """Print a table with one line a row, so that it can be searched.

        In a narrow terminal the last column is cut short. If that is not enough, the cells are folded.
        """
        cells = [[_to_rich_text((heading.upper(), "dim")) for heading in headings]]
        cells += [[_to_rich_text(cell, one_line=True) for cell in row] for row in rows]
        widths = [max(cell.cell_len for cell in column) + 2 for column in zip(*cells, strict=True)][:-1]
        if self._console.is_terminal and sum(widths) + _MIN_LAST_COLUMN_WIDTH > self._console.width:
            return self._print_folded_table(cells)
        lines = []
        for *leading, last in cells:
            for cell, width in zip(leading, widths, strict=True):
                cell.pad_right(width - cell.cell_len)
            if self._console.is_terminal:
                last.truncate(self._console.width - sum(widths), overflow="ellipsis")
            lines.append(_to_rich_text("").join([*leading, last]))
            lines[-1].rstrip()
        return self._write_lines(lines)

    def _print_folded_table(self, cells: "list[list[Text]]") -> None:
        from rich.table import Column, Table

        table = Table.grid(
            *(Column(overflow="fold", min_width=heading.cell_len) for heading in cells[0]), padding=(0, 2)
        )
        for row in cells:
            row[-1].truncate(40, overflow="ellipsis")
            table.add_row(*row)
        self._console.print(table, soft_wrap=False)

    def confirm(self, question: str) -> bool:
        """Ask a yes-or-no question, whose default is no. Raises `Refused` if there is no terminal to ask at."""
        self.require_terminal()
        return typer.confirm(escape_invisible(question), default=False, err=self._stderr)

    def require_yes(self, question: str, refusal: str) -> None:
        """Ask a yes-or-no question, and raise `Refused` with the message `refusal` unless the answer is yes."""
        if not self.confirm(question):
            raise Refused(refusal, code="declined")

    def require_terminal(self) -> None:
        if not self.can_ask:
            raise Refused("This needs a yes, and there is no terminal to ask at. Pass --yes.", code="needs-yes")

    def _wrap(self, text: "Text", indent: int) -> "Iterable[Text]":
        if not self._console.is_terminal:
            return [text]
        return text.wrap(self._console, max(20, self._console.width - indent), overflow="fold")

    def _write_lines(self, lines: "Iterable[Text]") -> None:
        if self._console.is_terminal:
            self._console.print(_to_rich_text("\n").join(lines))
        else:
            print(*(line.plain for line in lines), sep="\n", file=self._console.file, flush=True)


def label_rows(label: str, values: Sequence[str]) -> list[tuple[str, Line | None]]:
    """Make a row for `Terminal.print_fields` of each value, with the label on the first row only."""
    return [("" if number else label, value) for number, value in enumerate(values)]


def _split_at_command(message: str) -> tuple[str, str]:
    """Cut a message before the commands of its last step, if nothing follows them."""
    last = get_parts(message)[-1] if message else ""
    if not isinstance(last, Step) or last.after or not last.commands:
        return message, ""
    return message.removesuffix(last.command_line), last.command_line


def _to_rich_text(line: Line, *, one_line: bool = False) -> "Text":
    """Build styled text with its control characters escaped. With `one_line`, line ends are escaped too."""
    from rich.text import Text

    text = Text()
    for span in line if isinstance(line, list) else [line]:
        words, style = (span, "") if isinstance(span, str) else span
        text.append(
            escape_invisible(words).replace("\n", "\\n").replace("\t", " ") if one_line else escape_invisible(words),
            style,
        )
    return text
