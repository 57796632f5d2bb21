"""All that a command prints or asks goes through here."""

import json
import sys
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import typer

from remit.model.advice import Command, Step, parts_of
from remit.model.errors import Refused
from remit.model.text.safe_text import visible

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Span = str | tuple[str, str]
"""Text, or text and its style."""
Line = Span | list[Span]

_NARROWEST = 10


class Terminal:
    """With `--json`, standard output gets one document, and warnings and questions go to standard error."""

    def __init__(self, as_json: bool, *, stderr: bool = False) -> None:
        self.as_json = as_json
        self._stderr = stderr or as_json

    @cached_property
    def _console(self) -> "Console":
        from rich.console import Console

        return Console(stderr=self._stderr, highlight=False, soft_wrap=True)

    @property
    def can_ask(self) -> bool:
        return sys.stdin is not None and sys.stdin.isatty() and (sys.stderr if self._stderr else sys.stdout).isatty()

    def document(self, data: Any) -> None:
        print(json.dumps(data, indent=2 if sys.stdout.isatty() else None))

    def say(self, *spans: Span) -> None:
        self._console.print(_text(list(spans)))

    def tell(self, message: str, style: str = "") -> None:
        """One paragraph, wrapped to fit. A command at its end is kept whole, so that it can be copied."""
        whole = _text((message, style), one_line=True)
        prose, command = _split_at_command(message)
        if self._console.is_terminal and whole.cell_len > self._console.width and command:
            self.tell(prose.rstrip(), style)
            self._print([_text((f"  {command}", "bold cyan"), one_line=True)])
        else:
            self._print(self._wrapped(whole, 0))

    def warn(self, message: str) -> None:
        self.tell(message, "yellow")

    def suggest(self, purpose: str, command: Command | str) -> None:
        self.say((f"{purpose}: ", "dim"), (str(command), "bold cyan"))

    def heading(self, title: str) -> None:
        self.say()
        self.say((title, "bold"))

    def quote(self, text: str, style: str = "") -> None:
        """Behind a bar, so that it cannot pass for Remit's own words. An arrow marks a line that was folded."""
        lines = [self._wrapped(_text((line, style)), 4) for line in text.rstrip("\n").split("\n")]
        self._print(_text(("  ↪ " if n else "  │ ", "dim")) + row for rows in lines for n, row in enumerate(rows))

    def diff(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.quote(line, {"+": "green", "-": "red", "@": "dim"}.get(line[:1], ""))

    def fields(self, rows: Iterable[tuple[str, Line | None]]) -> None:
        """Labels and values. A row with no value is left out; one with no label continues the last."""
        shown = [(label, _text(value, one_line=True)) for label, value in rows if value]
        width = max(12, *(len(label) + 1 for label, _ in shown)) if shown else 0
        for label, value in shown:
            for number, row in enumerate(self._wrapped(value, width + 3)):
                self._print([_text((f"  {'' if number else label:<{width}} ", "dim")) + row])

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[Line]]) -> None:
        """One line a row, so that it can be searched. In a narrow terminal the last column gives way."""
        cells = [[_text((each.upper(), "dim")) for each in headings]]
        cells += [[_text(cell, one_line=True) for cell in row] for row in rows]
        widths = [max(cell.cell_len for cell in column) + 2 for column in zip(*cells, strict=True)][:-1]
        if self._console.is_terminal and sum(widths) + _NARROWEST > self._console.width:
            return self._folded_table(cells)
        lines = []
        for *first, last in cells:
            for cell, width in zip(first, widths, strict=True):
                cell.pad_right(width - cell.cell_len)
            if self._console.is_terminal:
                last.truncate(self._console.width - sum(widths), overflow="ellipsis")
            lines.append(_text("").join([*first, last]))
            lines[-1].rstrip()
        return self._print(lines)

    def _folded_table(self, cells: "list[list[Text]]") -> None:
        from rich.table import Column, Table

        table = Table.grid(
            *(Column(overflow="fold", min_width=heading.cell_len) for heading in cells[0]), padding=(0, 2)
        )
        for row in cells:
            row[-1].truncate(40, overflow="ellipsis")
            table.add_row(*row)
        self._console.print(table, soft_wrap=False)

    def confirm(self, question: str) -> bool:
        self.require_terminal()
        return typer.confirm(visible(question), default=False, err=self._stderr)

    def require_yes(self, question: str, otherwise: str) -> None:
        if not self.confirm(question):
            raise Refused(otherwise, code="declined")

    def require_terminal(self) -> None:
        if not self.can_ask:
            raise Refused("This needs a yes, and there is no terminal to ask at. Pass --yes.", code="needs-yes")

    def _wrapped(self, text: "Text", indent: int) -> "Iterable[Text]":
        if not self._console.is_terminal:
            return [text]
        return text.wrap(self._console, max(20, self._console.width - indent), overflow="fold")

    def _print(self, lines: "Iterable[Text]") -> None:
        if self._console.is_terminal:
            self._console.print(_text("\n").join(lines))
        else:
            print(*(line.plain for line in lines), sep="\n", file=self._console.file, flush=True)


def labelled(label: str, values: Sequence[str]) -> list[tuple[str, Line | None]]:
    """Rows for `Terminal.fields`, with the label on the first."""
    return [("" if number else label, value) for number, value in enumerate(values)]


def _split_at_command(message: str) -> tuple[str, str]:
    """Cut a message before the commands of its last step, if nothing follows them."""
    last = parts_of(message)[-1] if message else ""
    if not isinstance(last, Step) or last.after or not last.commands:
        return message, ""
    return message.removesuffix(last.command_line), last.command_line


def _text(line: Line, *, one_line: bool = False) -> "Text":
    from rich.text import Text

    text = Text()
    for span in line if isinstance(line, list) else [line]:
        words, style = (span, "") if isinstance(span, str) else span
        text.append(visible(words).replace("\n", "\\n").replace("\t", " ") if one_line else visible(words), style)
    return text
