"""An agent that crashes, hangs, floods or speaks nonsense."""

from types import SimpleNamespace

import psutil
import pytest

from remit.control.runs import run_actions
from remit.engines.acp import watchdog
from remit.engines.acp.jsonrpc import ProtocolError
from remit.model.outcome import AttemptEnded, Reason
from tests.engines.acp.conftest import entries
from tests.support.cli import processes_of, wait_for


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("os.kill(os.getpid(), 9)", "exited with status 137"),
        ('send(id=message["id"], error={"message": "No\\nbroom."}), receive()', "gave up: No broom."),
        ('while True: os.write(1, b"x" * 65536)', "a line of more than 32 MiB"),
        ('while True: os.write(1, b"[1]\\n\\xff\\n" + b"[" * 100000 + b"\\n")', "not the Agent Client Protocol"),
        ('while True: begin("read")', "tool calls without end"),
        ('while True: send(id="x" * 65536, method="terminal/create")', "did not read the answers"),
        ("send(id=[], result=1), receive()", "a request that was never made"),
    ],
)
def test_it_fails_with_a_sentence_that_says_how(agent, script, words):
    run = agent.ran(script)
    assert (run["reason"], words in run["message"]) == ("agent-failed", True), run["message"]


def test_fields_of_the_wrong_kind_are_passed_over(agent):
    run = agent.ran("""
        for odd in (None, 7, "\\0\\ud800", [odd := {"text": [], "path": 1, "kind": []}], odd):
            fields = dict.fromkeys(("content", "title", "locations", "rawInput", "rawOutput", "_meta"), odd)
            update("agent_message_chunk", **fields), update(odd), send(method=odd or 1, params=odd)
            update("tool_call", toolCallId=odd, status="failed", kind="read", **fields)
            request("session/request_permission", toolCall=odd, options=odd)
        finish()
    """)
    assert run["status"] == "succeeded", run["message"]


def test_a_crash_at_the_start_stops_the_task_and_keeps_its_words(agent, world):
    run = agent.ran(env={"AT_START": 'sys.exit("Node 22 is needed.")'})
    assert (run["reason"], world.state()[0]) == ("tool-unavailable", "needs_attention")
    assert entries(world, run)[0].text.endswith("Node 22 is needed.")


def test_silence_from_the_start_ends_at_the_timeout(agent):
    run = agent.ran(env={"AT_START": "time.sleep(600)"}, timeout="1s")
    assert (run["reason"], processes_of(run["id"])) == ("timeout", [])


@pytest.mark.cold
def test_a_flood_takes_little_memory_and_can_be_cancelled(agent, world):
    agent.approved(
        """
        think()
        for _ in range(80):
            say("x" * 1_000_000), os.write(2, b"y" * 1_000_000)
        open("flooded", "w")
        while True:
            say("z")
        """,
        permissions={"write": ["."]},
    )
    with world.serving():
        world.fire()
        wait_for((world.work / "flooded").exists)
        living = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
        [runner] = [child for child in living if "remit.runner" in child.cmdline()]
        assert runner.memory_info().rss < 150_000_000
        run_actions.cancel(world.session, "job")
        wait_for(lambda: world.outcomes() == ["requested"])
    assert "were not kept" in world.runs()[0]["warnings"][0]


def test_usage_outlives_the_runner(agent, world):
    agent.approved('think(), open("thought", "w"), time.sleep(600)', permissions={"write": ["."]})
    with world.serving():
        run = world.fire()
        wait_for((world.work / "thought").exists)
        [runner] = set(processes_of(run.id)[0].parents()) & set(psutil.Process().children())
        runner.kill()
        wait_for(lambda: world.outcomes() == ["worker-lost"] and not processes_of(run.id))
    assert world.runs()[0]["usage"]["input_tokens"] == 100


@pytest.mark.parametrize(
    ("has_session", "state", "seconds", "raised"),
    [
        (False, dict, watchdog.START_SECONDS, ProtocolError),
        (True, lambda: {"stopped": AttemptEnded(Reason.BUDGET)}, watchdog.LAST_CALL_SECONDS, AttemptEnded),
    ],
)
def test_no_wait_is_endless(has_session, state, seconds, raised):
    gateway, now = SimpleNamespace(stopped=None, failure=None, lasting_outage=None, notes=()), 0
    watcher = watchdog.AgentWatchdog(gateway, None, lambda: now)
    for now in (0, 1, 2, 3, seconds):  # noqa: B007
        vars(gateway).update(state())
        watcher.check(has_session=has_session)
    now += 1
    vars(gateway).update(state())
    with pytest.raises(raised):
        watcher.check(has_session=has_session)
