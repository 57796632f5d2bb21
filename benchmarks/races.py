"""Remit beside other schedulers, and beside spawning with nothing around it."""

import statistics
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from benchmarks import bare, measures
from benchmarks.peers.sandboxes import NONO, SRT, install_srt
from benchmarks.plot import draw
from benchmarks.rounds import Figures, in_turn, row
from benchmarks.subjects import Peer, Remit

PEERS = ("APScheduler", "Huey", "DBOS")
ROUNDS = 5
_BARE = "Bare spawning"


def burst() -> list[str]:
    figures = _beside(measures.burst, PEERS, ROUNDS, {_BARE: lambda folder: bare.rate(folder, None)})
    draw(figures, "Runs a second, of 1,000 due at once", Path("docs/burst.svg"))
    fastest = max(PEERS, key=lambda name: statistics.median(figures[name]))
    return [
        row("1,000 at once, runs/s", figures["Remit"], _named(name), figures[name], least=1.5 * (name == fastest))
        for name in (*PEERS, _BARE)
    ]


def growth() -> list[str]:
    sizes = {f"{count:,}": lambda folder, n=count: n / measures.burst(Remit(folder), n) for count in (10_000, 1_000)}
    seconds = in_turn(sizes, ROUNDS)
    return [row("10,000 at once, s", seconds["10,000"], "1,000", seconds["1,000"], most=11)]


def lateness() -> list[str]:
    ours, theirs = _beside(measures.lateness, PEERS[:1], 1).values()
    return [row("Start lateness, median, ms", ours, _named(PEERS[0]), theirs, most=1)]


def chain() -> list[str]:
    ours, theirs = _beside(measures.chain, PEERS[:1], 1).values()
    return [row("From parent to child, median, ms", ours, _named(PEERS[0]), theirs)]


def confined() -> list[str]:
    install_srt()
    subjects = {
        "bubblewrap": lambda folder: measures.burst(Remit(folder, "bubblewrap")),
        "Bare bubblewrap": lambda folder: bare.rate(folder, "bubblewrap"),
        SRT: bare.srt_rate,
        "Remit, unconfined": lambda folder: measures.burst(Remit(folder)),
        "Landlock": lambda folder: measures.burst(Remit(folder, "landlock")),
        "Bare Landlock": lambda folder: bare.rate(folder, "landlock"),
        NONO: bare.nono_rate,
    }
    figures = in_turn(subjects, ROUNDS)
    pairs = (
        *(("bubblewrap", "Bare bubblewrap", 0.8), ("bubblewrap", SRT, None)),
        *(("Landlock", "Remit, unconfined", 0.5), ("Landlock", "Bare Landlock", None), ("Landlock", NONO, None)),
    )
    return [
        row(f"1,000 in {ours}, runs/s", figures[ours], peer, figures[peer], least=least) for ours, peer, least in pairs
    ]


def _beside(measure: Callable, peers: tuple[str, ...], rounds: int, others: dict | None = None) -> Figures:
    theirs = {name: lambda folder, name=name: measure(Peer(folder, name)) for name in peers}
    return in_turn({"Remit": lambda folder: measure(Remit(folder)), **theirs, **(others or {})}, rounds)


def _named(name: str) -> str:
    return f"{name} {version(name.lower())}" if name in PEERS else name
