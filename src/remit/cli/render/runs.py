"""Runs: the list, and a receipt."""

from collections import Counter
from collections.abc import Sequence

from remit.cli.render import words
from remit.cli.render.trees import print_run_tree
from remit.cli.terminal import Line, Terminal, labelled
from remit.control import documents
from remit.control.queries.chains import Branch
from remit.control.queries.inspect import Receipt
from remit.model.advice import Command, rewrite, split_lines
from remit.model.approval_request import QUOTE
from remit.model.delivery import Delivery
from remit.model.ids import short
from remit.model.notices import Change
from remit.model.outcome import Changes, Outcome, Status
from remit.model.outcome_advice import happened
from remit.model.run import Attempt, Run
from remit.model.text.safe_text import printable
from remit.model.wording import counted, sandbox, took, usage

_CHANGES_SHOWN = 50


def run_table(out: Terminal, receipts: Sequence[Receipt]) -> None:
    out.table(("run", "task", "due", "took", "status", "summary"), [_row(each.run) for each in receipts])
    for why, runs in Counter(each.stranded for each in receipts if each.stranded).items():
        Terminal(False, stderr=True).warn(f"{runs:,} of these cannot start. " + why)


def verdict(out: Terminal, run: Run) -> None:
    lasted = f" in {took(run)}" if took(run) else ""
    out.say((run.task, "bold"), " ", words.status(run), lasted, (f"  run {short(run.id)}", "dim"))
    if run.message:
        out.tell(run.message)
    elif run.status is Status.RETRYING and run.start_at and run.so_far:
        out.tell(f"{happened(run.so_far)} It is tried again at {words.moment(run.start_at)}.")
    for warning in run.outcome.warnings if run.outcome else ():
        out.warn(warning)


def print_message(out: Terminal, message: str) -> None:
    """Remit's own lines, and among them those that it quotes."""
    for line in split_lines(message):
        if line.startswith(QUOTE):
            out.quote(line.removeprefix(QUOTE))
        else:
            out.tell(rewrite(line, printable))


def print_receipt(out: Terminal, receipt: Receipt, chain: Branch[Run], undone: Change | None) -> None:
    run, grant, outcome = receipt.run, receipt.grant, receipt.run.outcome or Outcome()
    verdict(out, run)
    if receipt.stranded:
        out.warn(receipt.stranded)
    if receipt.request:
        print_message(out, receipt.request)
    out.say()
    timeline = [
        f"{words.local(at)}  {event}{f' by {actor}' if actor else ''}"
        for at, event, actor in documents.timeline(receipt)
    ]
    artifacts = [f"{each.name}  {counted(each.bytes, 'byte')}  sha256 {each.sha256[:12]}" for each in outcome.artifacts]
    out.fields(
        [
            ("id", run.id),
            ("trigger", f"{run.trigger}, due {words.local(run.due_at)}"),
            ("from", run.origin if run.trigger.is_event else None),
            ("revision", str(run.revision)),
            ("grant", words.grant(grant)),
            ("sandbox", ("none: unconfined", "red") if outcome.sandbox == "none" else sandbox(outcome)),
            ("began at", f"{outcome.work.base} ({outcome.work.base_commit[:12]})" if outcome.work else None),
            ("branch", outcome.work.branch if outcome.work else None),
            ("pull request", receipt.pull_request.link if receipt.pull_request else None),
            ("exit status", None if outcome.exit_code is None else str(outcome.exit_code)),
            ("usage", usage(outcome.usage)),
            *labelled("attempts", list(map(_attempt, receipt.attempts)) if run.attempts > 1 or run.so_far else []),
            *labelled("deliveries", list(map(_delivery, receipt.deliveries))),
            *labelled("refused", [f"{each.kind} {each.target}" for each in outcome.refusals]),
            *labelled("artifacts", artifacts),
            *labelled("timeline", timeline),
        ]
    )
    if chain.children:
        out.heading("Chain")
        print_run_tree(out, chain)
    print_summary(out, outcome)
    if (work := outcome.work) and work.count:
        _print_changes(out, "Changes in its clone", Changes(work.files, work.count, work.diff))
    if outcome.changes:
        _print_changes(out, "Changes", outcome.changes)
    if receipt.attempts:
        out.say()
        out.suggest("The transcript", Command("logs", short(run.id), "-f" if run.status.is_live else ""))
    if run.trigger.is_event and (receipt.attempts or run.status.is_live):
        out.suggest("The event", Command("webhook", run.task, options=f"--event {short(run.id)}"))
    suggest_fetch(out, run)
    if undone:
        how = "partly undone" if undone.detail.get("partial") else "undone"
        out.tell(f"It was {how} by {undone.actor}, {words.local(undone.at)}.")
    else:
        suggest_undo(out, run)
    if outcome.artifacts:
        out.suggest("An artifact", Command("artifact", short(run.id), "FILE"))


def suggest_undo(out: Terminal, run: Run) -> None:
    if run.outcome and run.outcome.changes and (count := run.outcome.changes.count):
        what = "what was kept" if run.outcome.changes.gaps else counted(count, "file")
        out.suggest(f"To put back {what}", Command("undo", short(run.id)))


def suggest_fetch(out: Terminal, run: Run) -> None:
    if run.outcome and run.outcome.work and run.outcome.work.fetch:
        out.suggest("To get its branch", run.outcome.work.fetch)


def _print_changes(out: Terminal, heading: str, changes: Changes) -> None:
    out.heading(heading)
    shown = [each for each in changes.files if "/.git/" not in each.path][:_CHANGES_SHOWN]
    more = changes.count - len(shown)
    out.fields([*((each.kind, each.path) for each in shown), ("and", f"{more:,} more" if more else None)])
    if changes.diff:
        out.diff(printable(changes.diff).splitlines())
    for why in changes.gaps:
        out.warn("Undo is partial. " + why)


def print_summary(out: Terminal, outcome: Outcome) -> None:
    if outcome.summary:
        out.heading("Summary: nothing to report" if outcome.nothing_to_report else "Summary")
        out.quote(printable(outcome.summary))


def _attempt(attempt: Attempt) -> str:
    reason = f" ({attempt.reason.word})" if attempt.reason else ""
    status = f", exit status {attempt.exit_code}" if attempt.exit_code else ""
    return f"{attempt.number}. {words.local(attempt.started_at)}  {attempt.status}{reason}{status}"


def _delivery(delivery: Delivery) -> str:
    return f"{delivery.event} to {delivery.channel}: {delivery.status}" + (
        f". {delivery.error}" if delivery.error else ""
    )


def _row(run: Run) -> list[Line]:
    lines = printable(run.outcome.summary or "").strip().splitlines() if run.outcome else []
    gist = lines[0][:80] + ("…" if len(lines) > 1 or len(lines[0]) > 80 else "") if lines else ""
    return [short(run.id), (run.task, "bold"), words.local(run.due_at), took(run), words.status(run), gist]
