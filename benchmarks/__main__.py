"""`make bench`, or `make bench ARGS=burst` for one part."""

import compileall
import os
import platform
import sys
from collections.abc import Callable
from pathlib import Path

import remit
from benchmarks import (
    agent_tokens,
    agents,
    capacity,
    cluster,
    credentials,
    file_work,
    flood,
    gateway,
    importing,
    interfaces,
    lists,
    overview,
    profile,
    races,
    resting,
)

PARTS: dict[str, Callable[[], list[str]]] = {
    "burst": races.burst,
    "growth": races.growth,
    "lateness": races.lateness,
    "chain": races.chain,
    "confined": races.confined,
    "files": file_work.rows,
    "profile": profile.rows,
    "idle": resting.idle,
    "commands": resting.commands,
    "lists": lists.rows,
    "overview": overview.rows,
    "flood": flood.rows,
    "agents": agents.rows,
    "gateway": gateway.rows,
    "credentials": credentials.rows,
    "long-run": agent_tokens.long_run,
    "briefing": agent_tokens.briefing,
    "importing": importing.rows,
    "interfaces": interfaces.rows,
    "procrastinate": cluster.beside_procrastinate,
    "scaling": cluster.scaling,
    "capacity": capacity.rows,
}


def main() -> None:
    if unknown := set(sys.argv[1:]) - set(PARTS):
        raise SystemExit(f"There is no part {min(unknown)}. Choose from: {' '.join(PARTS)}")
    # An installed Remit has its bytecode, as the peers do.
    compileall.compile_dir(Path(remit.__file__).parent, quiet=1)
    print(f"{os.cpu_count()} cores, Linux {platform.release()}, Python {platform.python_version()}\n")
    print("| Measure | Remit | Peer | Ratio | Target |", "|---|---|---|---|---|", sep="\n", flush=True)
    for name in sys.argv[1:] or PARTS:
        print(*PARTS[name](), sep="\n", flush=True)


main()
