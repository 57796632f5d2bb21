"""What Remit adds to a coding agent's start: the time to its first request of a model, under Remit and bare.

Under Remit that is from firing the run, with no runner waiting. Bare, it is in a network namespace with only loopback.
"""

import fcntl
import json
import os
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.rounds import verdict
from benchmarks.subjects import SYSTEM_PATH
from remit.agents.choice import find_agent_program
from remit.engines.acp.agent_settings import fill_placeholders, write_settings_files
from remit.engines.acp.listeners import LoopbackListeners
from remit.engines.acp.tool_server import ToolServer
from remit.engines.tools.table import SharedTools
from tests.engines.acp.real import AGENTS, INSTALLED, Real
from tests.support.model_server import Hang, ModelServer, Received
from tests.support.world import World

PAIRS = 7
PATH = f"{INSTALLED / 'bin'}:{SYSTEM_PATH}"

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def rows() -> list[str]:
    subprocess.run([Path(__file__).parents[1] / "tests/engines/acp/install", INSTALLED], stdout=sys.stderr, check=True)
    return [_row(agent) for agent in AGENTS]


def _row(agent: Real) -> str:
    pairs = [(_under_remit(agent), _in_a_namespace(agent)) for _ in range(PAIRS + 1)][1:]
    ours, bare = map(statistics.median, zip(*pairs, strict=True))
    added = statistics.median(one - other for one, other in pairs)
    target = f"adds {added:.2f}, under 1: {verdict(added < 1)}"
    label = f"{agent.name}: start to first request, s"
    return f"| {label} | {ours:.2f} | Bare: {bare:.2f} | {ours / bare:.2f} | {target} |"


def _under_remit(agent: Real) -> float:
    asked: list[float] = []

    def note(_: Received) -> object:
        asked.append(time.monotonic())
        return agent.remit("finish", outcome="success", summary="Done.")

    with tempfile.TemporaryDirectory() as folder, ModelServer(note) as server, patch.dict(os.environ, PATH=PATH):
        world = World(Path(folder).resolve())
        world.configure(server.provider("scripted", agent.api, price=(1, 2)))
        world.approved(confined=True, prompt="Finish.", agent=agent.name, model=f"scripted:{agent.model}")
        began = time.monotonic()
        run = world.run()
        world.store.close()
    if run["status"] != "succeeded":
        raise SystemExit(run["message"])
    return asked[0] - began


def _in_a_namespace(agent: Real) -> float:
    alone = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]
    command = [*alone, sys.executable, "-m", "benchmarks.agents", agent.name]
    return float(subprocess.run(command, check=True, stdout=subprocess.PIPE, timeout=120).stdout)


def _bare(agent: Real, folder: str) -> float:
    """With the settings that Remit would give it. It ends with this process, which is the first of its namespace."""
    with socket.socket() as any_socket:
        fcntl.ioctl(any_socket, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    for name in ("home", "tmp", "work"):
        os.mkdir(f"{folder}/{name}")
    home, work, first = f"{folder}/home", f"{folder}/work", Hang()
    with (
        ModelServer(first) as server,
        closing(ToolServer(SharedTools([]), may_ask=True)) as tool_server,
        closing(LoopbackListeners(listen=True)) as listeners,
    ):
        values = {"url": server.url(agent.api), "key": "dummy", "model": agent.model, "api": agent.api}
        program = fill_placeholders(
            find_agent_program(agent.name, {}), values | {"home": home, "workspace": work, "folders": "[]"}
        )
        write_settings_files(program.files, home)
        env, pipe = {"PATH": PATH, "HOME": home, "TMPDIR": f"{folder}/tmp", **program.env}, subprocess.PIPE
        began = time.monotonic()
        process = subprocess.Popen(
            program.command, cwd=work, env=env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True
        )

        def send(method: str, **params: object) -> None:
            message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(message), file=process.stdin, flush=True)

        def result() -> Any:
            return next(each for each in map(json.loads, process.stdout or ()) if "result" in each)["result"]

        send("initialize", protocolVersion=1, clientCapabilities={})
        result()
        servers = [tool_server.describe_for_http(listeners.open(tool_server.serve))]
        send("session/new", cwd=work, mcpServers=servers, _meta=json.loads(program.session))
        send("session/prompt", sessionId=result()["sessionId"], prompt=[{"type": "text", "text": "Finish."}])
        first.reached.wait()
        taken = time.monotonic() - began
        process.kill()
        return taken


if __name__ == "__main__":
    if chosen := [agent for agent in AGENTS if agent.name in sys.argv[1:]]:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            print(_bare(chosen[0], scratch))
    else:
        print("\n".join(rows()))
