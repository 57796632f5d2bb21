"""The conversation's rules, against the real SDKs. In process, because a run through the CLI costs seconds."""

import os
import socket
import threading
from dataclasses import replace

import pytest

from remit.engines import failover
from remit.model.definition import Budget
from remit.model.limits import AGENT_SUMMARY_CHARS
from remit.model.outcome import Reason, Refusal, Usage
from remit.model.request import Price
from tests.engines.builtin.agent import KEY
from tests.support.model_server import APIS, Call, Hang, HttpError, Page, call, finish, reply
from tests.support.outages import OUTAGES, unreachable

TOUCH = call("shell", command="echo x >> touched")
AN_HOUR = (("retry-after", "3600"),)
every_api = pytest.mark.parametrize("api", APIS)


def test_the_prompt_closes_with_the_task_the_cause_and_that_nobody_is_watching(agent):
    agent.attempt(finish())
    [prompt] = agent.recorded("prompt")
    assert prompt.startswith("Tidy up.")
    assert "`tidy` because its schedule fell due at Thursday 2027-07-01 09:00 (Europe/Berlin)" in prompt
    assert "Nobody is watching: decide for yourself, and end by calling `finish`. Use `ask` only" in prompt
    assert prompt in agent.server.requests[0].text


@pytest.mark.parametrize(
    ("said", "reason", "nothing_to_report"),
    [("success", None, False), ("nothing_to_report", None, True), ("failure", Reason.AGENT_FAILED, False)],
)
def test_the_outcome_is_what_finish_says_whatever_the_prose(agent, said, reason, nothing_to_report):
    summary = 'The log says "error 529" and "nothing to report".\n\n  I could not be happier. '
    outcome = agent.attempt(reply("I failed. No, it worked.", finish(said, summary)))
    assert (outcome.reason, outcome.nothing_to_report, outcome.summary) == (reason, nothing_to_report, summary)


def test_a_long_summary_is_cut_and_says_so(agent):
    summary = agent.attempt(finish(summary="x" * (AGENT_SUMMARY_CHARS + 1))).summary
    assert len(summary) == AGENT_SUMMARY_CHARS
    assert summary.endswith("cut here.]")


@every_api
@pytest.mark.parametrize("step", ["All done, with success!", reply()], ids=["prose", "empty"])
def test_stopping_without_finish_gets_one_reminder(agent, api, step):
    outcome = agent.attempt(step, api=api)
    assert (outcome.reason, outcome.summary, len(agent.server.requests)) == (Reason.NO_RESULT, None, 2)
    assert agent.server.requests[1].text.count("only reminder") == 1
    assert agent.attempt(step, finish(), api=api).reason is None


def test_work_after_the_reminder_earns_no_second_one(agent):
    assert agent.attempt("Done.", TOUCH, "Done.", finish()).reason is Reason.NO_RESULT


@pytest.mark.parametrize(
    "step",
    [Call("shell", '{"command": '), Call("shell", "[1]"), call("teleport"), finish("maybe"), call("finish")],
    ids=lambda step: f"{step.name} {step.arguments}",
)
def test_a_model_that_keeps_sending_malformed_calls_has_no_result(agent, step):
    assert agent.attempt(step).reason is Reason.NO_RESULT
    assert (len(agent.recorded("tool_error")), len(agent.recorded("prompt"))) == (4, 2)
    assert agent.attempt(step, step, TOUCH, step, step, finish()).reason is None
    assert len(agent.recorded("prompt")) == 1


@every_api
def test_text_that_cannot_be_stored_is_an_error_and_the_conversation_goes_on(agent, api):
    bad = [
        call("read_file", path="a\0b"),
        call("write_file", path="a", content="\ud800"),
        call("\udc00", **{"\ud800": 1}),
    ]
    outcome = agent.attempt(reply("Odd \ud800 text\0", *bad), finish(summary="\ud800"), finish(), api=api)
    assert (outcome.reason, outcome.summary) == (None, "Done.")
    assert len(agent.recorded("tool_error")) == len(agent.server.requests[-1].results) == 4
    assert not (agent.folder / "a").exists()


def test_success_is_not_accepted_beside_a_call_that_failed(agent):
    outcome = agent.attempt(reply(finish(), call("shell", command="exit 3")), finish("failure", "It broke."))
    assert (outcome.reason, outcome.summary) == (Reason.AGENT_FAILED, "It broke.")
    assert "status 3" in agent.server.requests[1].results[0]
    assert agent.attempt(reply(finish(), finish("failure"), finish())).reason is Reason.AGENT_FAILED


@every_api
def test_a_call_that_was_cut_by_the_length_limit_is_not_run(agent, api):
    assert agent.attempt(reply(TOUCH, TOUCH, out_of_tokens=True), finish(), api=api).reason is None
    assert agent.touches == 1
    assert "length limit" in agent.server.requests[1].results[1]


def test_a_tool_that_is_not_granted_is_not_offered_and_ends_the_attempt(agent):
    outcome = agent.attempt(reply(finish(), TOUCH), tools=("read_file",))
    assert (outcome.reason, outcome.refusals) == (Reason.PERMISSION, (Refusal("tool", "shell", "shell"),))
    assert [request.tools for request in agent.server.requests] == [["read_file", "finish"]]
    assert agent.touches == 0


def test_rising_spend_is_stopped_before_the_tools_of_the_reply_that_passes_the_budget(agent):
    outcome = agent.attempt(reply(TOUCH, tokens=(100_000, 10_000)), price=Price(2, 20))
    assert (outcome.reason, outcome.usage, agent.touches) == (Reason.BUDGET, Usage(300_000, 30_000, 1.2), 2)
    assert "$1.20 of a budget of $1.00" in outcome.detail
    assert [request.body["max_tokens"] for request in agent.server.requests] == pytest.approx([50e3, 30e3, 10e3], abs=1)


def test_a_retry_that_is_stopped_names_the_whole_budget_and_all_that_the_run_has_spent(agent):
    agent.amend = lambda request: replace(request, spent=Usage(1_000, 100, 0.9))
    outcome = agent.attempt(reply(TOUCH, tokens=(100_000, 10_000)), price=Price(2, 20))
    assert (outcome.reason, outcome.usage.cost) == (Reason.BUDGET, 0.4)
    assert "$1.30 of a budget of $1.00" in outcome.detail


def test_the_token_budget_holds_with_no_price_and_is_the_only_limit_on_requests(agent):
    outcome = agent.attempt(reply(call("shell", command=":"), tokens=(90, 10)), budget=Budget(tokens=5_150))
    assert (outcome.reason, outcome.usage) == (Reason.BUDGET, Usage(52 * 90, 52 * 10, None))


@every_api
def test_the_token_budget_holds_when_the_server_reports_no_usage(agent, api):
    step = reply(call("shell", command="yes | head -c 9000"), tokens=None)
    outcome = agent.attempt(step, api=api, budget=Budget(tokens=20_000))
    assert (outcome.reason, len(agent.server.requests)) == (Reason.BUDGET, 4)
    assert "estimated" in agent.recorded("note")[0]


def test_a_reply_that_passes_the_budget_stands_only_if_it_does_nothing_but_finish(agent):
    budget = Budget(tokens=50)
    outcome = agent.attempt(finish(summary="The report."), budget=budget)
    assert (outcome.reason, outcome.summary) == (None, "The report.")
    assert "110 tokens of a budget of 50" in outcome.warnings[0]
    assert agent.attempt(reply(TOUCH, finish()), budget=budget).reason is Reason.BUDGET
    assert agent.attempt(finish("maybe"), budget=budget).reason is Reason.BUDGET
    assert agent.touches == 0


def test_a_server_that_rejects_the_limit_on_a_reply_is_asked_without_it(agent):
    def limited(step):
        return lambda request: HttpError(400, "max_tokens is too large") if "max_tokens" in request.body else step

    assert agent.attempt(limited(TOUCH), limited(TOUCH), limited(finish()), budget=Budget(tokens=90_000)).reason is None
    assert len(agent.server.requests) == 3


@pytest.mark.parametrize(
    ("api", "model", "dollars"),
    [("anthropic", "claude-haiku-4-5", 0.01 + 0.009 + 0.005), ("openai-responses", "gpt-4o", 0.025 + 0.1125 + 0.01)],
)
def test_cached_tokens_cost_what_the_provider_charges_for_them(agent, api, model, dollars):
    step = reply(finish(), tokens=(100_000, 1_000), cached=90_000)
    outcome = agent.attempt(step, api=api, provider=api.partition("-")[0], model=model)
    assert outcome.usage == Usage(100_000, 1_000, pytest.approx(dollars))


@every_api
@pytest.mark.parametrize(
    ("step", "reason", "words"),
    [
        (HttpError(401, f"Bad key:\n{KEY}"), Reason.MODEL, "key in SOME_KEY (HTTP 401): Bad key: [secret hidden]."),
        (HttpError(404), Reason.MODEL, "does not know the model small"),
        (HttpError(400, "x" * 295 + KEY), Reason.MODEL, "rejected the request"),
        (HttpError(402, "Check your billing."), Reason.MODEL, "quota or credit"),
        (Page(), Reason.MODEL, "does not fit"),
        (HttpError(429, headers=AN_HOUR), Reason.UNAVAILABLE, "limiting the rate"),
        (HttpError(500, headers=AN_HOUR), Reason.UNAVAILABLE, "out of order"),
        (HttpError(529, headers=AN_HOUR), Reason.UNAVAILABLE, "a wait of 3,600 s"),
    ],
    ids=["key", "model", "request", "credit", "web-page", "429", "500", "529"],
)
def test_a_provider_s_failure_is_typed(agent, api, step, reason, words):
    outcome = agent.attempt(TOUCH, step, api=api)
    assert (outcome.reason, outcome.summary, outcome.usage.input_tokens) == (reason, None, 100)
    assert words in outcome.detail
    assert KEY[:5] not in outcome.detail


def test_an_exhausted_quota_is_not_taken_for_a_rate_limit(agent):
    assert agent.attempt(HttpError(429, code="insufficient_quota"), api="openai-responses").reason is Reason.MODEL


@every_api
@pytest.mark.parametrize("outage", [*OUTAGES, "no such name", "proxy down"])
def test_a_provider_that_cannot_be_reached_is_unavailable(agent, api, outage, monkeypatch):
    def not_found(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(failover, "FIRST_CONTACT_SECONDS", 0)
    with unreachable(outage if outage in OUTAGES else "refused") as address:
        if outage == "proxy down":
            monkeypatch.setenv("https_proxy", f"http://{address}")
        if outage not in OUTAGES:
            monkeypatch.setattr(socket, "getaddrinfo", not_found)
        outcome = agent.attempt(api=api, url=f"http://{address}" if outage in OUTAGES else "https://model.invalid")
    assert outcome.reason is Reason.UNAVAILABLE, outcome.detail
    assert outage != "refused" or f"could not be reached at {address}" in outcome.detail


def test_a_timeout_while_it_is_still_connecting_is_not_the_task_s(agent):
    with unreachable("silent") as address:
        attempts = (agent.attempt(url=f"http://{address}", timeout=seconds) for seconds in (0.3, 3, 30))
        outcome = next(each for each in attempts if each.reason is not Reason.TIMEOUT)  # a busy machine starts late
    assert outcome.reason is Reason.UNAVAILABLE and "no connection before the task's timeout" in outcome.detail


@pytest.mark.parametrize("key", [f"{KEY}\n{KEY}", f"sk-ant-oat01-{KEY}"])
def test_a_key_that_cannot_be_sent_is_named_and_not_shown(agent, key):
    outcome = agent.attempt(finish(), key=key)
    assert (outcome.reason, agent.server.requests) == (Reason.MODEL, [])
    assert "SOME_KEY" in outcome.detail


@every_api
def test_a_keyless_server_is_never_sent_a_key_from_the_environment(agent, api, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY", "GOOGLE_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    assert agent.attempt(finish(), api=api, key=None, key_variable=None).reason is None
    assert KEY not in str(agent.server.requests[0].headers)


def test_ollama_is_sent_the_limit_under_the_name_that_it_knows(agent):
    assert (
        agent.attempt(finish(), provider="ollama", model="qwen3", key=None, budget=Budget(tokens=5_000)).reason is None
    )
    assert agent.server.requests[0].body["max_tokens"] == 5_000


def test_the_key_is_masked_even_when_only_part_of_it_shows(agent):
    (agent.folder / ".env").write_text(f"KEY={KEY}\n")
    looks = reply(f"It is {KEY}.", call("read_file", path=".env"), call("shell", command="cut -c 1-30 .env"))
    assert agent.attempt(looks, finish(summary=f"{KEY}{KEY}!")).summary == "[secret hidden][secret hidden]!"
    assert agent.server.requests[1].results == ["KEY=[secret hidden]\n"] * 2


@every_api
def test_a_cancel_interrupts_a_pending_request(agent, api, cancel_pipe):
    hang = Hang()
    threading.Thread(target=lambda: hang.reached.wait(60) and os.write(cancel_pipe[1], b"x"), daemon=True).start()
    outcome = agent.attempt(TOUCH, hang, api=api)
    assert (outcome.reason, outcome.usage.input_tokens) == (Reason.REQUESTED, 100)


def test_a_timeout_interrupts_a_pending_request(agent):
    assert agent.attempt(Hang(), timeout=1).reason is Reason.TIMEOUT


@every_api
def test_the_sdk_waits_as_long_as_the_task_may_take(agent, api):
    agent.attempt(finish(), api=api, timeout=7_200)
    headers = agent.server.requests[0].headers
    assert float(headers["x-server-timeout" if api == "google" else "x-stainless-read-timeout"]) > 7_200
