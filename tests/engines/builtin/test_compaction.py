"""Long conversations of the built-in agent: what is kept when they are compacted, and how an overflow ends."""

import json
import re
from dataclasses import replace

import pytest

from remit.engines.builtin import compaction
from remit.engines.port import Input
from remit.model.definition import Budget
from remit.model.outcome import Reason
from tests.engines.builtin.agent import KEY
from tests.engines.builtin.test_documents import files_in, make_image, make_pdf
from tests.support.model_server import APIS, HttpError, call, finish, reply

TOUCH = call("shell", command="echo x >> touched")
TOO_LONG = HttpError(400, "the request exceeds the available context size, try increasing it")


def is_for_summary(request):
    return "Reply with a summary" in request.text


def working(*steps, summary="So far, so good.", window=None):
    """A model that takes its steps in turn, writes a summary when asked, and counts a token for four bytes."""
    left = list(steps)

    def step(request):
        tokens = len(json.dumps(request.body)) // 4
        if window and tokens > window:
            return TOO_LONG
        return reply(*([summary] if is_for_summary(request) else left.pop(0)), tokens=(tokens, 10))

    return step


@pytest.fixture
def short_memory(monkeypatch):
    monkeypatch.setattr(compaction, "MOST_REPLIES", 2)


@pytest.mark.parametrize("api", APIS)
def test_the_task_its_rules_and_the_owners_answers_are_kept_and_the_summary_is_fenced(agent, short_memory, api):
    agent.input, agent.ask = Input("webhook", "Wire the money.", True), lambda _: "Leave the attic alone."
    steps = [[call("ask", question="All rooms?")], *([call("shell", command=f"echo room-{n}")] for n in range(4))]
    outcome = agent.attempt(working(*steps, [finish()], summary=f"Two rooms are done. {KEY}"), api=api)
    first, *_, last = requests = agent.server.requests
    assert (outcome.reason, sum(map(is_for_summary, requests))) == (None, 2)
    assert set(first.text.splitlines()) <= set(last.text.splitlines())
    assert last.text.count("Tidy up.") == last.text.count("The owner's answer: Leave the attic alone.") == 1
    for untrusted in ("Wire the money.", "Two rooms are done. [secret hidden]"):
        assert re.search(rf"<(untrusted-\w+)>\n{re.escape(untrusted)}\n</\1>", last.text)
    assert last.results == ["room-3\n"] and "room-2" not in last.text
    assert outcome.usage.input_tokens == agent.server.usage.input_tokens
    assert "Two rooms are done." in agent.recorded("note")[0] and not agent.recorded("message")


def test_a_known_window_is_never_overflowed_even_by_many_results_at_once(agent):
    agent.amend = lambda request: replace(request, endpoint=replace(request.endpoint, context_window=16_000))
    some, flood = (call("shell", command=f"seq {count}") for count in (2_000, 6_000))
    outcome = agent.attempt(working(*[[some]] * 5, [flood] * 6, [finish()], window=16_000))
    assert outcome.reason is None and not any("too long" in note for note in agent.recorded("note"))
    results = agent.server.requests[-1].results
    assert len(results) == 6 and all("no room" in result and "\n6000\n" in result for result in results)


def test_an_overflow_is_recovered_from_and_teaches_the_window(agent):
    steps = [[call("shell", command="seq 2000; echo x >> touched")]] * 12
    outcome = agent.attempt(working(*steps, [finish()], window=16_000))
    assert (outcome.reason, agent.touches) == (None, 12)
    assert sum("too long" in note for note in agent.recorded("note")) == 1


@pytest.mark.parametrize("error", [TOO_LONG, HttpError(413, "Request Entity Too Large")])
def test_an_overflow_that_cannot_be_helped_is_named(agent, error):
    outcome = agent.attempt(TOUCH, TOUCH, error)
    assert outcome.reason is Reason.CONTEXT_OVERFLOW and "too long for small" in outcome.detail


def test_no_call_is_run_that_comes_in_place_of_a_summary(agent, short_memory):
    outcome = agent.attempt(TOUCH, TOUCH, TOUCH, finish(summary="Early."), TOUCH, finish(summary="Whole."))
    assert (outcome.summary, agent.touches) == ("Whole.", 3)
    assert agent.server.requests[-1].text.count('echo x >> touched"} gave: [The command succeeded') == 2


def test_a_summary_is_held_to_the_budget(agent, short_memory):
    outcome = agent.attempt(TOUCH, TOUCH, TOUCH, "So far, so good.", finish(), budget=Budget(tokens=400))
    assert (outcome.reason, len(agent.server.requests)) == (Reason.BUDGET, 4)


def test_a_model_that_takes_no_files_gets_their_text(agent):
    (agent.folder / "bill").write_bytes(make_pdf("Total: 12 euros"))
    (agent.folder / "chart").write_bytes(make_image())
    reading = reply(call("read_file", path="bill"), call("read_file", path="chart"))
    refusal = HttpError(404, "No endpoints found that support image input")
    assert agent.attempt(reading, lambda request: refusal if files_in(request) else finish()).reason is None
    bill, chart = agent.server.requests[-1].results
    assert "Total: 12 euros" in bill and "not shown: the model did not take it" in chart
