"""Two homes with tasks, history, a chain, a long transcript and notices, of which one has ten times as much."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from benchmarks.homes import filled
from benchmarks.interfaces.timing import SCALES
from benchmarks.subjects import Remit
from remit.home import Home

TASKS, RUNS, TRANSCRIPTS, CHAINED, LINES, NOTES = 200, 5_000, 300, 5, 5_000, 30
"""In the small home."""
_REPORT = """seq -f 'order %g was packed, weighed and sent' {lines} | tee "$REMIT_ARTIFACTS/orders.txt"
for n in $(seq {notes}); do echo seen > "$REMIT_NOTES/order-$n"; done"""


@dataclass(frozen=True)
class Stocked:
    """A home to ask about."""

    remit: Remit
    folder: Path
    scale: int
    token: str
    """An admin's."""
    run: str
    """The run of `report`, which has the long transcript, an artifact and children that failed."""


def make_stores(root: Path) -> list[Stocked]:
    return [_make_store(root / f"store-{scale}", scale) for scale in SCALES]


def _make_store(folder: Path, scale: int) -> Stocked:
    remit = filled(folder, TASKS * scale, RUNS * scale).remit
    script = _REPORT.format(lines=LINES * scale, notes=NOTES * scale).replace("\n", "; ")
    children = (f"  step-{n}: {{shell: 'false', after: report}}\n" for n in range(CHAINED * scale))
    (manifest := folder / "work/chain.yaml").write_text(
        f"defaults: {{permissions: {{unconfined: true}}}}\ntasks:\n  report:\n    shell: >-\n      {script}\n"
        + "".join(children)
    )
    remit.json("apply", str(manifest))
    remit.json("approve", "--all", "--yes", "--enable")
    remit.start("run", "report").wait()
    remit.json("tick")
    report = remit.json("receipt", "report")["id"]
    _add_transcripts(remit, report, TRANSCRIPTS * scale)
    return Stocked(remit, folder, scale, remit.token("timing", "admin,run.read"), report)


def _add_transcripts(remit: Remit, report: str, count: int) -> None:
    """Give copied runs the start of the long transcript, so that a backup has many small files."""
    home = Home(remit.database.parent)
    with open(home.transcript(report), "rb") as file:
        start = file.read(2000)
    with closing(sqlite3.connect(remit.database)) as store:
        for (run,) in store.execute("SELECT id FROM runs WHERE trigger = 'schedule' LIMIT ?", [count]):
            (transcript := Path(home.transcript(run))).parent.mkdir(parents=True, exist_ok=True)
            transcript.write_bytes(start)
