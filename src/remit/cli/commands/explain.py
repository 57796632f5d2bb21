"""why, tree."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Name, OptionalName
from remit.cli.render import words
from remit.cli.render.trees import print_run_tree, print_task_tree
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.queries import chains
from remit.control.queries.why import why as explain
from remit.model.errors import BadInput


def why(name: Name, as_json: Json = False) -> None:
    out, found = Terminal(as_json), explain(open_session(), name)
    parts = {"last": found.last, "now": found.now, "next": found.next}
    if as_json:
        out.document(documents.why(found))
        return
    out.say((found.task.name, "bold"), "  ", words.state(found.task))
    for title, sentences in parts.items():
        if sentences:
            out.heading(title.capitalize())
        for sentence in sentences:
            out.tell(sentence)


def tree(
    name: OptionalName = None,
    run: Annotated[
        str | None, typer.Option("--run", metavar="RUN", help="Show the chain of runs that this one is in.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Every chain, or the one that a task is in."""
    if name and run:
        raise BadInput("Give a task's name or --run, not both.")
    session, out = open_session(), Terminal(as_json)
    if run:
        runs = chains.of_runs(session, run)
        return out.document(documents.run_tree(runs)) if as_json else print_run_tree(out, runs)
    found = chains.of_tasks(session, name)
    if as_json:
        return out.document([documents.task_tree(each) for each in found])
    for each in found:
        print_task_tree(out, each)
    return None if found else out.say("No task runs after another. To make a chain, give one `after`.")
