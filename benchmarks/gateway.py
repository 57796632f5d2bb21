"""What the model gateway adds to a first token: the same streamed request through it and directly, turn about."""

import json
import multiprocessing
import socket
import statistics
import time
from collections.abc import Callable
from http.client import HTTPConnection
from multiprocessing.connection import Connection

from benchmarks.rounds import verdict
from remit.engines.gateway import Gateway
from remit.model.definition import Budget
from remit.model.outcome import Usage
from remit.model.request import Endpoint
from tests.support.model_server import ModelServer

PAIRS = 200
MODEL = "claude-sonnet-5-5"
KEY = "sk-bench-Zq81xWv47LmNp02RtYb65Kd"
TURNS = (1, 100)  # of about 4 kB each, so the longer conversation is about 100,000 tokens


def rows() -> list[str]:
    """The model, the gateway and the client are a process each, as in a run."""
    processes = multiprocessing.get_context("spawn")
    ours, theirs = processes.Pipe()
    started = []

    def start(target: Callable[..., None], *arguments: int) -> tuple[int, str]:
        started.append(processes.Process(target=target, args=(theirs, *arguments), daemon=True))
        started[-1].start()
        return ours.recv()

    try:
        direct = start(_model)
        through = start(_gateway, direct[0])
        return [_row(_conversation(turns), direct, through) for turns in TURNS]
    finally:
        for process in started:
            process.kill()
            process.join()


def _row(body: bytes, *listeners: tuple[int, str]) -> str:
    connections = [(HTTPConnection("127.0.0.1", port), key) for port, key in listeners]
    pairs = [[_first_token(connection, key, body) for connection, key in connections] for _ in range(PAIRS + 1)][1:]
    direct, through = (statistics.median(times) for times in zip(*pairs, strict=True))
    added = statistics.median(slow - fast for fast, slow in pairs)
    label = f"First token through the gateway, request of {len(body) / 1000:.0f} kB, ms"
    target = f"adds under 10: {verdict(added < 10)}, {added:.1f}"
    return f"| {label} | {through:.1f} | Directly: {direct:.1f} | {through / direct:.2f} | {target} |"


def _first_token(connection: HTTPConnection, key: str, body: bytes) -> float:
    start = time.perf_counter()
    connection.request("POST", "/v1/messages", body, {"x-api-key": key})
    response = connection.getresponse()
    next(line for line in response if b"text_delta" in line)
    elapsed = time.perf_counter() - start
    response.read()
    return 1000 * elapsed


def _conversation(turns: int) -> bytes:
    call = {"type": "tool_use", "id": "call", "name": "read", "input": {"path": "src/main.py"}}
    result = {"type": "tool_result", "tool_use_id": "call", "content": '    print("one line", [of, code])\n' * 105}
    messages = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}] * turns
    return json.dumps({"model": MODEL, "max_tokens": 32_000, "stream": True, "messages": messages}).encode()


def _model(pipe: Connection) -> None:
    with ModelServer("The first token, and a few more.") as server:
        pipe.send((server.port, KEY))
        time.sleep(3600)


def _gateway(pipe: Connection, model_port: int) -> None:
    endpoint = Endpoint("anthropic", "anthropic", MODEL, f"http://127.0.0.1:{model_port}", "KEY", KEY)
    gateway = Gateway(endpoint, Budget(run=100), Usage())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        pipe.send((listener.getsockname()[1], gateway.key))
        while True:
            gateway.serve(listener.accept()[0])
