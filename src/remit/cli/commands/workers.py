"""`remit workers`, which lists the workers and warns of queued runs that none can take."""

from remit.app import open_session
from remit.cli.options import Json
from remit.cli.render.formatting import format_from_now
from remit.cli.terminal import Line, Terminal
from remit.control import documents
from remit.control.queries.workers import WorkerReport, get_fleet
from remit.model.ids import shorten_id

_COLOURS = {"live": "green", "draining": "yellow", "silent": "red"}


def workers(as_json: Json = False) -> None:
    """Each `serve`, `worker`, `tick` and `run` is one. It also says which queued runs none of them can take."""
    out, current_fleet = Terminal(as_json), get_fleet(open_session())
    if as_json:
        out.print_json([documents.worker(seen) for seen in current_fleet.workers])
    elif current_fleet.workers:
        headings = ("worker", "host", "role", "state", "load", "sandbox", "last seen", "labels")
        out.print_table(headings, map(_build_row, current_fleet.workers))
    else:
        out.print_line("No worker is running.")
    for unserved in current_fleet.unserved:
        out.print_warning(unserved.message)


def _build_row(seen: WorkerReport) -> list[Line]:
    worker = seen.worker
    return [
        shorten_id(worker.id),
        (worker.host or "-", "bold"),
        worker.role,
        (seen.state, _COLOURS[seen.state]),
        f"{seen.running} of {worker.most_runs}",
        worker.sandbox or "-",
        format_from_now(seen.last_seen) if seen.last_seen else "-",
        ", ".join(worker.labels) or "-",
    ]
