"""What `remit run` says when its run is over: how it went, and what is left for others."""

from remit.cli.render.runs import print_message, print_summary, suggest_fetch, suggest_undo, verdict
from remit.cli.render.trees import print_run_tree
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.queries import chains, inspect
from remit.control.queries.inspect import Receipt
from remit.control.session import Session
from remit.model.advice import Command, linked_step, next_step
from remit.model.delivery import DeliveryStatus
from remit.model.ids import short
from remit.model.run import Run
from remit.model.wording import counted, usage


def report_ending(aside: Terminal, session: Session, receipt: Receipt) -> None:
    if aside.as_json:
        aside.document(documents.receipt(receipt))
    else:
        _say_how_it_went(aside, receipt)
    _say_what_is_left(aside, session, receipt.run)
    if not aside.as_json:
        aside.suggest("The receipt", Command("receipt", short(receipt.run.id)))
        suggest_fetch(aside, receipt.run)
        suggest_undo(aside, receipt.run)


def _say_how_it_went(aside: Terminal, receipt: Receipt) -> None:
    outcome = receipt.run.outcome
    # A command's summary is the end of what has just been printed. An agent's has been seen only as a call.
    if outcome and outcome.exit_code is None and outcome.usage.input_tokens:
        print_summary(Terminal(False), outcome)
    verdict(aside, receipt.run)
    if receipt.request:
        print_message(aside, receipt.request)
    if outcome and (used := usage(outcome.usage)):
        aside.say((used, "dim"))
    if receipt.pull_request and receipt.pull_request.link:
        aside.say("Its pull request: ", receipt.pull_request.link)


def _say_what_is_left(aside: Terminal, session: Session, fired: Run) -> None:
    chain = chains.of_runs(session, fired.id)
    if chain.children and not aside.as_json:
        print_run_tree(aside, chain)
    receipts = [inspect.receipt(session, run.id) for run in chain.walk()]
    for run in (each.run for each in receipts if each.run.awaits_approval and each.run.id != fired.id):
        aside.warn(
            f"{run.task} is waiting for approval. "
            + next_step("To see what it will run", Command("receipt", short(run.id)))
        )
    unsent = [
        each for receipt in receipts for each in receipt.deliveries if each.status is not DeliveryStatus.DELIVERED
    ]
    for delivery in (each for each in unsent if each.error):
        what = "Its pull request" if delivery.is_pull_request else "A message"
        aside.warn(f"{what} to {delivery.channel} is {delivery.status}. {delivery.error}")
    runs = [each for each in receipts if each.run.status.is_live and not each.run.awaits_approval]
    pending = [each for each in unsent if each.status is DeliveryStatus.PENDING]
    counts = [counted(len(left), noun) for left, noun in ((runs, "run"), (pending, "message")) if left]
    if counts and not inspect.scheduler_is_alive(session):
        aside.warn(
            f"That leaves {' and '.join(counts)} for a scheduler, and none is running. "
            + linked_step("Start one", Command("serve"))
        )
    for task in chains.not_enabled(session, chain):
        aside.warn(
            linked_step(
                f"{task.name} is in this chain, but is not enabled, so nothing fires it", Command("why", task.name)
            )
        )
