"""Prints the review of one change that several tasks have had."""

from remit.cli.render.formatting import format_time_and_distance
from remit.cli.render.scripts import print_script_changes
from remit.cli.terminal import Terminal
from remit.control.approval.review_groups import ReviewGroup, SharedItem
from remit.model.advice import Command


def print_group_review(out: Terminal, group: ReviewGroup) -> None:
    out.print_line((f"One change to {len(group.names):,} tasks", "bold"))
    out.print_fields(
        [
            ("tasks", ", ".join(group.names)),
            *(("by", _qualify(author.value, author.only_for)) for author in group.authors),
            *((fact.value[0], _qualify(fact.value[1], fact.only_for)) for fact in group.facts),
            *(
                ("until", _qualify(format_time_and_distance(end.value) if end.value else "revoked", end.only_for))
                for end in group.expiries
            ),
        ]
    )
    _print_diffs(out, "Changes since they were last approved", group.key_diffs)
    _print_diffs(out, "Changes to what they may do, and how they are run", group.term_diffs)
    print_script_changes(out, group.script_changes)
    out.print_line()
    print_group_warnings(out, group)
    out.print_suggestion("All else is as it was last approved. To see one in full", Command("review", group.names[0]))


def print_group_warnings(out: Terminal, group: ReviewGroup) -> None:
    """Print each warning once, with the tasks that it is about. The grave ones are in red."""
    for warning in group.warnings:
        label = f"Warning for {', '.join(warning.only_for) or f'all {len(group.names):,}'}: "
        out.print_paragraph(label + warning.value, "bold red" if warning.value in group.grave_warnings else "yellow")


def _print_diffs(out: Terminal, heading: str, diffs: list[SharedItem[tuple[str, ...]]]) -> None:
    if diffs:
        out.print_heading(heading)
    for diff in diffs:
        out.print_fields([("only for", ", ".join(diff.only_for))])
        out.print_diff(diff.value)


def _qualify(text: str, only_for: tuple[str, ...]) -> str:
    return f"{text} (for {', '.join(only_for)})" if only_for else text
