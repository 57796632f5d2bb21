"""Prints runs: the table of `remit runs`, one run's status, and its whole receipt."""

from collections import Counter
from collections.abc import Sequence

from remit.cli.render.formatting import format_grant, format_local_time, format_status, format_time_and_distance
from remit.cli.render.github_actions import print_github_actions
from remit.cli.render.scripts import print_script_changes
from remit.cli.render.trees import print_run_tree
from remit.cli.terminal import Line, Terminal, label_rows
from remit.control import documents
from remit.control.queries.chains import ChainTree
from remit.control.queries.inspect import Receipt
from remit.model.advice import Command, rewrite, split_lines
from remit.model.delivery import Delivery
from remit.model.ids import shorten_id
from remit.model.messages.approval_request import QUOTE
from remit.model.messages.last_lines import summarise_in_a_line
from remit.model.messages.next_start import describe_next_start
from remit.model.messages.wording import (
    describe_sandbox,
    describe_usage,
    describe_verify,
    format_count,
    format_run_duration,
    list_answering_models,
)
from remit.model.notices import AuditEntry
from remit.model.outcome import FileChanges, Outcome, Status
from remit.model.outcome_advice import describe_outcome
from remit.model.parameters import format_values
from remit.model.run import Attempt, Run
from remit.model.text.safe_text import make_printable

_MAX_CHANGES_SHOWN = 50


def print_run_table(out: Terminal, receipts: Sequence[Receipt]) -> None:
    """Print a table of runs, and warn on standard error of those that cannot start."""
    out.print_table(
        ("run", "task", "due", "took", "status", "summary"), [_build_row(receipt.run) for receipt in receipts]
    )
    for reason, count in Counter(receipt.why_blocked for receipt in receipts if receipt.why_blocked).items():
        Terminal(False, stderr=True).print_warning(f"{count:,} of these cannot start. " + reason)


def print_run_status(out: Terminal, run: Run) -> None:
    """Print a run's status in one line, followed by its message and warnings."""
    duration = f" in {format_run_duration(run)}" if format_run_duration(run) else ""
    out.print_line(
        (run.task, "bold"),
        " ",
        format_status(run),
        duration,
        (f"  {'trial' if run.is_trial else 'run'} {shorten_id(run.id)}", "dim"),
    )
    if run.message:
        out.print_paragraph(run.message)
    elif run.status is Status.RETRYING and run.start_at and run.so_far:
        out.print_paragraph(
            f"{describe_outcome(run.so_far)} It is tried again at {format_time_and_distance(run.start_at)}."
        )
    for warning in run.outcome.warnings if run.outcome else ():
        out.print_warning(warning)


def print_message(out: Terminal, message: str) -> None:
    """Print a message of several lines, setting its quoted lines apart from Remit's own."""
    for line in split_lines(message):
        if line.startswith(QUOTE):
            out.print_quote(line.removeprefix(QUOTE))
        else:
            out.print_paragraph(rewrite(line, make_printable))


def print_receipt(out: Terminal, receipt: Receipt, chain: ChainTree[Run], undone: AuditEntry | None) -> None:
    """Print a run's receipt. `undone` is the audit entry of its undo, if there has been one."""
    run, grant, outcome = receipt.run, receipt.grant, receipt.run.outcome or Outcome()
    began_on = "a fork's commit" if run.extras.fork_commit else outcome.work and outcome.work.base
    print_run_status(out, run)
    if receipt.why_blocked:
        out.print_warning(receipt.why_blocked)
    if receipt.request:
        print_message(out, receipt.request)
    out.print_line()
    timeline = [
        f"{format_local_time(at)}  {event}{f' by {actor}' if actor else ''}"
        for at, event, actor in documents.timeline(receipt)
    ]
    artifacts = [
        f"{file.name}  {format_count(file.bytes, 'byte')}  sha256 {file.sha256[:12]}" for file in outcome.artifacts
    ]
    out.print_fields(
        [
            ("id", run.id),
            ("trigger", f"{run.trigger}, due {format_local_time(run.due_at)}"),
            ("from", run.origin if run.trigger.is_event else None),
            ("replies to", shorten_id(run.parent) if run.extras.reply and run.parent else None),
            *label_rows("parameters", format_values(run.extras.parameters)),
            (
                "revision",
                f"none: it tried {run.extras.tried or 'an unsaved definition'}" if run.is_trial else str(run.revision),
            ),
            ("grant", format_grant(grant)),
            ("sandbox", ("none: unconfined", "red") if outcome.sandbox == "none" else describe_sandbox(outcome)),
            ("began at", f"{began_on} ({outcome.work.base_commit[:12]})" if outcome.work else None),
            ("branch", outcome.work.branch if outcome.work else None),
            ("pull request", receipt.pull_request.link if receipt.pull_request else None),
            ("exit status", None if outcome.exit_code is None else str(outcome.exit_code)),
            ("verify", describe_verify(outcome)),
            ("usage", describe_usage(outcome.usage)),
            *label_rows("answered by", list_answering_models(outcome.usage)),
            ("next run", describe_next_start(run, format_local_time)),
            *label_rows(
                "attempts", list(map(_format_attempt, receipt.attempts)) if run.attempts > 1 or run.so_far else []
            ),
            *label_rows(
                "deliveries", [_format_delivery(each) for each in receipt.deliveries if not each.is_github_action]
            ),
            *label_rows("refused", [f"{refusal.kind} {refusal.target}" for refusal in outcome.refusals]),
            *label_rows("artifacts", artifacts),
            *label_rows("timeline", timeline),
        ]
    )
    if chain.children:
        out.print_heading("Chain")
        print_run_tree(out, chain)
    if run.extras.reply:
        out.print_heading(f"The reply, by {run.origin}")
        out.print_quote(make_printable(run.extras.reply))
    print_summary(out, outcome)
    print_github_actions(out, receipt, with_texts=True)
    print_script_changes(out, outcome.script_changes)
    if (work := outcome.work) and work.count:
        _print_changes(out, "Changes in its clone", FileChanges(work.files, work.count, work.diff))
    if outcome.changes:
        _print_changes(out, "Changes", outcome.changes)
    if receipt.attempts:
        out.print_line()
        out.print_suggestion("The transcript", Command("logs", shorten_id(run.id), "-f" if run.status.is_live else ""))
    if run.trigger.is_event and (receipt.attempts or run.status.is_live):
        out.print_suggestion("The event", Command("webhook", run.task, options=f"--event {shorten_id(run.id)}"))
    suggest_fetch(out, run)
    if undone:
        extent = "partly undone" if undone.detail.get("partial") else "undone"
        out.print_paragraph(f"It was {extent} by {undone.actor}, {format_local_time(undone.at)}.")
    else:
        suggest_undo(out, run)
    if outcome.artifacts:
        out.print_suggestion("An artifact", Command("artifact", shorten_id(run.id), "FILE"))


def suggest_undo(out: Terminal, run: Run) -> None:
    if run.outcome and run.outcome.changes and (count := run.outcome.changes.count):
        files = "what was kept" if run.outcome.changes.gaps else format_count(count, "file")
        out.print_suggestion(f"To put back {files}", Command("undo", shorten_id(run.id)))


def suggest_fetch(out: Terminal, run: Run) -> None:
    """Suggest the shell command that fetches a run's branch into a checkout, if it left one."""
    if run.outcome and run.outcome.work and run.outcome.work.fetch:
        out.print_shell_suggestion("To get its branch", run.outcome.work.fetch)


def _print_changes(out: Terminal, heading: str, changes: FileChanges) -> None:
    out.print_heading(heading)
    shown = [file for file in changes.files if "/.git/" not in file.path][:_MAX_CHANGES_SHOWN]
    more = changes.count - len(shown)
    out.print_fields([*((file.kind, file.path) for file in shown), ("and", f"{more:,} more" if more else None)])
    if changes.diff:
        out.print_diff(make_printable(changes.diff).splitlines())
    for gap in changes.gaps:
        out.print_warning("Undo is partial. " + gap)


def print_summary(out: Terminal, outcome: Outcome) -> None:
    if outcome.summary:
        out.print_heading("Summary: nothing to report" if outcome.nothing_to_report else "Summary")
        out.print_quote(make_printable(outcome.summary))


def _format_attempt(attempt: Attempt) -> str:
    reason = f" ({attempt.reason.word})" if attempt.reason else ""
    status = f", exit status {attempt.exit_code}" if attempt.exit_code else ""
    return f"{attempt.number}. {format_local_time(attempt.started_at)}  {attempt.status}{reason}{status}"


def _format_delivery(delivery: Delivery) -> str:
    error = f". {delivery.error}" if delivery.error else ""
    return f"{delivery.event} to {delivery.channel}: {delivery.status}{error}"


def _build_row(run: Run) -> list[Line]:
    gist = summarise_in_a_line(run)
    return [
        shorten_id(run.id),
        [(run.task, "bold"), (" (trial)" * run.is_trial, "dim")],
        format_local_time(run.due_at),
        format_run_duration(run),
        format_status(run),
        gist[:80] + "…" if gist[80:] else gist,
    ]
