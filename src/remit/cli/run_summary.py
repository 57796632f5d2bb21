"""Prints the end of `remit run`: the run's outcome, and what is left for a person or a scheduler to do."""

import shlex

from remit.cli.render.github_actions import print_github_actions
from remit.cli.render.runs import print_message, print_run_status, print_summary, suggest_fetch, suggest_undo
from remit.cli.render.trees import print_run_tree
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.queries import chains, inspect
from remit.control.queries.inspect import Receipt
from remit.control.runs.reply import can_reply
from remit.control.session import Session
from remit.model.advice import Command, linked_step, next_step
from remit.model.delivery import GITHUB_ACTION, PULL_REQUEST, DeliveryStatus
from remit.model.ids import shorten_id
from remit.model.messages.wording import describe_usage, format_count
from remit.model.outcome import Status
from remit.model.run import Run


def report_finished_run(stderr: Terminal, session: Session, receipt: Receipt) -> None:
    """Print a run's outcome (its receipt, with `--json`), what it leaves undone, and the commands to go on with."""
    if stderr.as_json:
        stderr.print_json(documents.receipt(receipt))
    else:
        _print_outcome(stderr, receipt)
    if not receipt.run.is_trial:
        _print_unfinished_work(stderr, session, receipt.run)
    if not stderr.as_json:
        stderr.print_suggestion("The receipt", Command("receipt", shorten_id(receipt.run.id)))
        suggest_fetch(stderr, receipt.run)
        suggest_undo(stderr, receipt.run)
        if receipt.run.outcome and receipt.run.outcome.usage.tokens and can_reply(session, receipt.run):
            stderr.print_suggestion("To reply", Command("reply", shorten_id(receipt.run.id), "'TEXT'"))
        if (tried := receipt.run.extras.tried) and receipt.run.status is Status.SUCCEEDED:
            stderr.print_suggestion("To keep it", Command("apply", shlex.quote(tried)))


def _print_outcome(stderr: Terminal, receipt: Receipt) -> None:
    outcome = receipt.run.outcome
    # A command's summary is the end of what has just been printed. An agent's has been seen only as a call.
    if outcome and outcome.exit_code is None and outcome.usage.input_tokens:
        print_summary(Terminal(False), outcome)
    print_run_status(stderr, receipt.run)
    if receipt.request:
        print_message(stderr, receipt.request)
    if outcome and (usage_text := describe_usage(outcome.usage)):
        stderr.print_line((usage_text, "dim"))
    if receipt.pull_request and receipt.pull_request.link:
        stderr.print_line("Its pull request: ", receipt.pull_request.link)
    print_github_actions(stderr, receipt, with_texts=receipt.run.is_trial or receipt.open_confirmation is not None)


def _print_unfinished_work(stderr: Terminal, session: Session, fired: Run) -> None:
    """Print the run's chain, and warn of the runs, messages and tasks in it that will not go on by themselves."""
    chain = chains.get_run_tree(session, fired.id)
    if chain.children and not stderr.as_json:
        print_run_tree(stderr, chain)
    receipts = [inspect.get_receipt(session, run.id) for run in chain.walk()]
    for run in (receipt.run for receipt in receipts if receipt.run.awaits_approval and receipt.run.id != fired.id):
        stderr.print_warning(
            f"{run.task} is waiting for approval. "
            + next_step("To see what it will run", Command("receipt", shorten_id(run.id)))
        )
    unsent = [
        delivery
        for receipt in receipts
        for delivery in receipt.deliveries
        if delivery.status is not DeliveryStatus.DELIVERED
    ]
    for delivery in unsent:
        if delivery.error and not (delivery.is_github_action and delivery.run_id == fired.id):
            subject = {PULL_REQUEST: "Its pull request", GITHUB_ACTION: "A request"}.get(delivery.event, "A message")
            stderr.print_warning(f"{subject} to {delivery.channel} is {delivery.status}. " + delivery.error)
    live_runs = [receipt for receipt in receipts if receipt.run.status.is_live and not receipt.run.awaits_approval]
    pending = [delivery for delivery in unsent if delivery.status is DeliveryStatus.PENDING]
    counts = [format_count(len(left), noun) for left, noun in ((live_runs, "run"), (pending, "message")) if left]
    if counts and not inspect.is_scheduler_alive(session):
        stderr.print_warning(
            f"That leaves {' and '.join(counts)} for a scheduler, and none is running. "
            + linked_step("Start one", Command("serve"))
        )
    for task in chains.list_children_not_enabled(session, chain):
        stderr.print_warning(
            linked_step(
                f"{task.name} is in this chain, but is not enabled, so nothing fires it", Command("why", task.name)
            )
        )
