"""`remit why` and `tree`, which explain when a task runs and what it is chained to."""

from typing import Annotated

import typer

from remit.app import open_session
from remit.cli.options import Json, Name, OptionalName
from remit.cli.render.formatting import format_state
from remit.cli.render.trees import print_run_tree, print_task_tree
from remit.cli.terminal import Terminal
from remit.control import documents
from remit.control.queries import chains
from remit.control.queries.why import explain_task
from remit.model.errors import BadInput


def why(name: Name, as_json: Json = False) -> None:
    out, explanation = Terminal(as_json), explain_task(open_session(), name)
    sections = {"last": explanation.last, "now": explanation.now, "next": explanation.next}
    if as_json:
        out.print_json(documents.why(explanation))
        return
    out.print_line((explanation.task.name, "bold"), "  ", format_state(explanation.task))
    for title, sentences in sections.items():
        if sentences:
            out.print_heading(title.capitalize())
        for sentence in sentences:
            out.print_paragraph(sentence)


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
        run_chain = chains.get_run_tree(session, run)
        return out.print_json(documents.run_tree(run_chain)) if as_json else print_run_tree(out, run_chain)
    roots = chains.get_task_trees(session, name)
    if as_json:
        return out.print_json([documents.task_tree(root) for root in roots])
    for root in roots:
        print_task_tree(out, root)
    return None if roots else out.print_line("No task runs after another. To make a chain, give one `after`.")
