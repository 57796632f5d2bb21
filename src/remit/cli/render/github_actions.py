"""Prints what a run asked for on GitHub, and what became of each request."""

from remit.cli.terminal import Terminal
from remit.control.queries.inspect import Receipt
from remit.model.advice import Command
from remit.model.messages.github_actions import choose_confirmation_id, format_texts
from remit.model.text.safe_text import make_printable


def print_github_actions(out: Terminal, receipt: Receipt, *, with_texts: bool) -> None:
    if not (reports := receipt.github_actions):
        return
    out.print_heading("On GitHub")
    for report in reports:
        out.print_line(
            f"{report.action.headline}: ",
            (report.status.replace("-", " "), "bold"),
            f"  {report.link}" if report.link else "",
        )
        if report.note:
            out.print_paragraph(report.note)
        if with_texts and report.action.texts:
            out.print_quote(make_printable(format_texts(report.action)))
    if notice := receipt.open_confirmation:
        short_id = choose_confirmation_id(receipt.run, notice.id)
        out.print_suggestion("To send it", Command("allow", short_id))
        out.print_suggestion("To drop it", Command("reject", short_id))
