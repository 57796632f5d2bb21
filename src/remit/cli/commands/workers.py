"""workers."""

from remit.app import open_session
from remit.cli.options import Json
from remit.cli.render import words
from remit.cli.terminal import Line, Terminal
from remit.control import documents
from remit.control.queries.workers import Seen, fleet
from remit.model.ids import short

_COLOURS = {"live": "green", "draining": "yellow", "silent": "red"}


def workers(as_json: Json = False) -> None:
    """Each `serve`, `worker`, `tick` and `run` is one. It also says which queued runs none of them can take."""
    out, found = Terminal(as_json), fleet(open_session())
    if as_json:
        out.document([documents.worker(each) for each in found.workers])
    elif found.workers:
        headings = ("worker", "host", "role", "state", "load", "sandbox", "last seen", "labels")
        out.table(headings, map(_row, found.workers))
    else:
        out.say("No worker is running.")
    for each in found.unserved:
        out.warn(each.message)


def _row(seen: Seen) -> list[Line]:
    worker = seen.worker
    return [
        short(worker.id),
        (worker.host or "-", "bold"),
        worker.role,
        (seen.state, _COLOURS[seen.state]),
        f"{seen.running} of {worker.most_runs}",
        worker.sandbox or "-",
        words.relative(seen.last_seen) if seen.last_seen else "-",
        ", ".join(worker.labels) or "-",
    ]
