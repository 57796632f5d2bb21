"""What an agent's run costs: how a long one grows, and a short briefing beside each coding agent's."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from unittest.mock import patch

import psutil

from benchmarks.agents import PATH
from benchmarks.counting_model import CountingModel
from benchmarks.rounds import verdict
from tests.engines.acp.real import AGENTS, INSTALLED, Real, script
from tests.support.model_server import Call, ModelServer, Received, call, finish
from tests.support.world import World

FEW, MANY = 300, 3_000
MODELS = {"anthropic": "claude-sonnet-5-5", "openai-responses": "gpt-6.1-sol", "google": "gemini-3.8-flash"}

_LINE = "2027-01-03 09:00 order 1042 shipped to Oslo in 3 days\n"
_SUMMARY = "The orders that were read so far have all been shipped. " * 70  # about 1,000 tokens
_BRIEFING = "Brief me on the orders: list the files, count the orders, and read the latest."
_BRIEFING_STEPS = ("ls", "wc -l orders.log", "tail -n 20 orders.log")
_MIB = 2**20


@dataclass(frozen=True)
class Cost:
    """What one run used."""

    tokens: int
    cached_share: float
    largest_request: int
    seconds: float


def long_run() -> list[str]:
    (few, few_memory), (many, many_memory) = _read_files("anthropic", FEW), _read_files("anthropic", MANY)
    tokens, seconds, memory = many.tokens / few.tokens, many.seconds / few.seconds, many_memory / few_memory
    cached = {f"{MANY:,} calls, anthropic": many}
    cached |= {f"{FEW} calls, {api}": _read_files(api, FEW)[0] for api in MODELS if api != "anthropic"}
    cached["100 calls of 16 kB, anthropic"] = _read_files("anthropic", 100, lines=300)[0]
    label = f"{MANY:,} tool calls"
    return [
        f"| {label}: tokens | {many.tokens:,} | {FEW}: {few.tokens:,} | {tokens:.2f} | {_at_most(tokens, 12)} |",
        f"| {label}: s | {many.seconds:.1f} | {FEW}: {few.seconds:.1f} | {seconds:.2f} | {_at_most(seconds, 12)} |",
        f"| {label}: MiB | {many_memory:.0f} | {FEW}: {few_memory:.0f} | {memory:.2f} | {_at_most(memory, 1.1)} |",
        *(
            f"| Cache reads, {name}, up to {cost.largest_request:,} tokens a request | {cost.cached_share:.1%} | | | "
            f"85% or more: {verdict(cost.cached_share >= 0.85)} |"
            for name, cost in cached.items()
        ),
    ]


def briefing() -> list[str]:
    subprocess.run([Path(__file__).parents[1] / "tests/engines/acp/install", INSTALLED], stdout=sys.stderr, check=True)
    rows = []
    for real in AGENTS:
        agent = replace(real, model=MODELS.get(real.api, MODELS["openai-responses"]))
        builtin = replace(agent, name="builtin", shell=lambda line: call("shell", command=line), remit=call)
        ours, theirs = _brief(builtin), _brief(agent)
        target = f"under 0.5: {verdict(ours < theirs / 2)}"
        rows.append(f"| A briefing's tokens | {ours:,} | {agent.name}: {theirs:,} | {ours / theirs:.2f} | {target} |")
    return rows


def _at_most(ratio: float, limit: float) -> str:
    return f"{limit} or less: {verdict(ratio <= limit)}"


def _read_files(api: str, count: int, lines: int = 4) -> tuple[Cost, float]:
    """Have the built-in agent read this many files, one to a reply. Also gives its runner's most memory, in MiB."""
    names = [f"{number}.log" for number in range(count)]
    left, memory = iter(names), [0]

    def choose(request: Received) -> Call | str:
        conversation = request.body.get("messages") or request.body.get("input") or request.body["contents"]
        if "Reply with a summary" not in str(conversation[-1]) and (name := next(left, None)):
            return call("read_file", path=name)
        runners = (child for child in psutil.Process().children() if "remit.runner" in child.cmdline())
        memory.extend(runner.memory_info().rss for runner in runners)
        return f"{len(memory)}. {_SUMMARY}" if "Reply with a summary" in str(conversation[-1]) else finish()

    files = {name: f"{name}\n{_LINE * lines}" for name in names}
    return _run(choose, api, MODELS[api], files, prompt="Check each order."), max(memory) / _MIB


def _brief(agent: Real) -> int:
    def done(request: Received) -> Call:
        outcome = "success" if request.text.count(_LINE.strip()) >= 20 else "failure"
        return agent.remit("finish", outcome=outcome, summary="All 200 orders were shipped.")

    choose = script(agent, *map(agent.shell, _BRIEFING_STEPS), done)
    return _run(choose, agent.api, agent.model, {"orders.log": _LINE * 200}, prompt=_BRIEFING, agent=agent.name).tokens


def _run(choose: Callable[[Received], Call | str], api: str, model: str, files: dict[str, str], **keys: str) -> Cost:
    counting = CountingModel(choose)
    with tempfile.TemporaryDirectory() as folder, ModelServer(counting) as server, patch.dict(os.environ, PATH=PATH):
        world = World(Path(folder).resolve())
        for name, text in files.items():
            (world.work / name).write_text(text)
        world.configure(server.provider("scripted", api, price=(0.001, 0.001)))
        world.approved(confined=True, model=f"scripted:{model}", timeout="30m", **keys)
        began = time.monotonic()
        run = world.run()
        seconds = time.monotonic() - began
        world.store.close()
    used = server.usage
    if run["status"] != "succeeded" or run["usage"]["input_tokens"] != used.input_tokens:
        raise SystemExit(f"{run['message']} The receipt has {run['usage']}, and the model counted {used}.")
    return Cost(
        used.input_tokens + used.output_tokens, used.cached / used.input_tokens, counting.largest_request, seconds
    )
