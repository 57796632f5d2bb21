import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from remit.engines.gateway.usage_parser import UsageParser
from remit.engines.prices import TokenCounts, compute_cost
from remit.model.definition import Budget
from remit.model.outcome import Reason, Usage
from remit.model.request import Endpoint, Price
from tests.engines.gateway.listener import both_ways, eventually, every_api
from tests.support.model_server import CutOff, Hang, Pause, reply

LONG = "All work and no play. " * 60


@every_api
@both_ways
def test_the_count_is_the_server_s(server, open_listener, api, stream):
    server.play(reply("One.", tokens=(900, 70), cached=500, cache_written=200, thought=30), "Two, and the last.")
    listener = open_listener(api, price=Price(1, 2))
    assert [listener.ask(stream=stream), listener.ask(stream=stream)] == ["One.", "Two, and the last."]
    assert (server.usage.input_tokens, server.usage.output_tokens) == (1000, 80)
    assert listener.totals == [Usage(900, 70, 0.00104), Usage(1000, 80, 0.00116)]
    assert (listener.gateway.total, listener.gateway.notes, listener.gateway.failure) == (listener.totals[-1], (), None)


@pytest.mark.parametrize(
    ("api", "model", "written", "dollars"),
    [
        ("anthropic", "claude-haiku-4-5", 4_000, 0.006 + 0.009 + 0.005 + 0.005),
        ("openai-chat", "gpt-4o", 0, 0.025 + 0.1125 + 0.01),
        ("openai-responses", "gpt-4o", 0, 0.025 + 0.1125 + 0.01),
        ("google", "gemini-2.5-flash", 0, 0.003 + 0.0027 + 0.0025),
    ],
)
def test_cached_tokens_cost_what_the_provider_charges(server, open_listener, api, model, written, dollars):
    server.play(reply("Hi.", tokens=(100_000, 1_000), cached=90_000, cache_written=written))
    listener = open_listener(api, provider=api.partition("-")[0], model=model)
    listener.ask(stream=True)
    assert listener.gateway.total == Usage(100_000, 1_000, pytest.approx(dollars))


def test_a_compaction_and_an_hour_s_cache_are_paid_for():
    reading = UsageParser("anthropic")
    reading.add_whole(
        b'{"usage": {"input_tokens": 10, "output_tokens": 5, "cache_creation_input_tokens": 1000,'
        b' "cache_creation": {"ephemeral_1h_input_tokens": 1000}, "iterations": ['
        b'{"type": "compaction", "input_tokens": 90, "output_tokens": 15}, {"type": "message", "input_tokens": 10}]}}'
    )
    assert reading.reported == TokenCounts(1100, 20, 0, 1000, 1000)
    haiku = Endpoint("anthropic", "anthropic", "claude-haiku-4-5")
    assert compute_cost(haiku, reading.reported) == pytest.approx((100 + 1000 * 2 + 20 * 5) / 1e6)


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b"\r"])
def test_a_stream_is_read_however_it_is_cut_up(end):
    lines = [b": ping", b"", b'data:{"usage": {"prompt_tokens": 7,', b'data: "completion_tokens": 3}}', b""]
    reading = UsageParser("openai-chat")
    for byte in end.join([*lines, b"data: [DONE]", b"", b""]):
        reading.add(bytes([byte]))
    assert (reading.reported, reading.is_over) == (TokenCounts(7, 3), True)


def test_a_helper_is_priced_as_itself_and_one_with_no_price_does_not_lift_the_budget(server, open_listener):
    server.play(reply("Hi.", tokens=(10_000, 1_000)))
    listener = open_listener("openai-chat", provider="openai", model="gpt-4o", helpers=("gpt-4o-mini", "unheard-of"))
    listener.ask(model="gpt-4o-mini")
    listener.ask(model="unheard-of")
    assert [total.cost for total in listener.totals] == pytest.approx([0.0021, 0.0021 + 0.035])
    assert listener.gateway.notes == ("unheard-of has no known price, so it is priced as gpt-4o.",)


@every_api
def test_no_request_goes_out_once_the_budget_is_passed(server, open_listener, api):
    listener = open_listener(api, budget=Budget(tokens=300), earlier=Usage(90, 10))
    listener.ask(stream=True)
    assert listener.gateway.stopped is None
    assert listener.ask(stream=True) == "Hello there, agent."
    stopped = listener.gateway.stopped
    assert stopped.reason is Reason.BUDGET
    assert stopped.detail == "The agent was stopped when it had used 320 tokens of a budget of 300."
    with pytest.raises(Exception, match="budget is used up"):
        listener.ask()
    assert len(server.requests) == 2


def test_a_budget_that_earlier_attempts_have_passed_allows_nothing(server, open_listener):
    listener = open_listener(price=Price(1, 1), budget=Budget(run=1), earlier=Usage(cost=1.5))
    assert (listener.post()[0], listener.gateway.stopped.reason, server.requests) == (400, Reason.BUDGET, [])


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        ({"max_tokens": 64_000}, 5_000),
        ({"max_tokens": 100}, 100),
        ({"max_tokens": 64_000, "thinking": {"type": "enabled", "budget_tokens": 9_000}}, 9_001),
    ],
)
def test_a_reply_is_limited_to_what_the_budget_has_left(server, open_listener, body, sent):
    open_listener("anthropic", budget=Budget(tokens=5_000)).post(body)
    assert server.requests[0].body["max_tokens"] == sent


def test_of_many_requests_at_once_only_one_passes_the_budget(server, open_listener):
    hang = Hang(reply("Hi.", tokens=(5, 1_000)))
    server.play(hang)
    listener = open_listener(budget=Budget(tokens=2_500))
    connections = [listener.send({"max_tokens": 1_000}) for _ in range(12)]
    eventually(lambda: len(server.requests) == 3)
    hang.release.set()
    assert sorted(each.getresponse().status for each in connections) == [200] * 3 + [400] * 9
    assert listener.gateway.total.output_tokens == server.usage.output_tokens == 3_000


def test_requests_that_the_budget_can_afford_go_side_by_side(server, open_listener):
    together = threading.Barrier(8, timeout=30)
    server.play(lambda _: f"Number {together.wait()}.")
    listener = open_listener()
    with ThreadPoolExecutor(16) as pool:
        assert {status for status, _ in pool.map(lambda _: listener.post(stream=True), range(16))} == {200}
    assert [total.input_tokens for total in listener.totals] == list(range(100, 1_700, 100))


@every_api
@both_ways
def test_a_reply_with_no_usage_is_estimated(server, open_listener, api, stream):
    server.play(reply(LONG, tokens=None))
    listener = open_listener(api)
    listener.post({"system": LONG}, stream=stream)
    assert min(listener.gateway.total.input_tokens, listener.gateway.total.output_tokens) >= len(LONG) / 3
    assert "no usage" in listener.gateway.notes[-1]


@every_api
@both_ways
def test_a_reply_that_the_provider_cuts_off_is_estimated_and_is_a_failure(server, open_listener, api, stream):
    server.play(CutOff(reply(LONG)))
    listener = open_listener(api)
    with pytest.raises(Exception, match=r"broke off|incomplete|Connection error"):
        listener.ask(stream=stream)
    assert listener.gateway.failure.reason is Reason.UNAVAILABLE
    assert listener.gateway.total.input_tokens > 0
    assert listener.gateway.total.output_tokens >= (len(LONG) / 12 if stream else 1)
    assert "cut off" in listener.gateway.notes[0]


@every_api
def test_text_arrives_before_the_rest_is_sent(server, open_listener, api):
    server.play(pause := Pause(LONG))
    pieces = open_listener(api).pieces()
    first = next(pieces)
    assert server.usage.output_tokens == 0
    pause.release.set()
    assert first + "".join(pieces) == LONG


@every_api
def test_closing_in_the_middle_of_a_stream_ends_it_and_counts_it(server, open_listener, api):
    server.play(Pause(LONG))
    listener = open_listener(api)
    pieces = listener.pieces()
    first = next(pieces)
    listener.gateway.close()
    total = listener.gateway.total
    assert total.input_tokens > 0 and total.output_tokens >= len(first) / 3
    with pytest.raises(Exception, match=r"incomplete|Connection error"):
        list(pieces)
    eventually(lambda: not any(thread.name == "gateway" for thread in threading.enumerate()))
    assert (listener.totals, listener.gateway.total, listener.gateway.failure) == ([total], total, None)
    with pytest.raises(ConnectionError):
        listener.post()


def test_closing_before_any_answer_still_counts_the_request(server, open_listener):
    server.play(hang := Hang())
    listener = open_listener()
    connection = listener.send({"messages": [{"role": "user", "content": LONG}]})
    assert hang.reached.wait(30)
    listener.gateway.close()
    assert listener.gateway.total.input_tokens >= len(LONG) / 3
    with pytest.raises(ConnectionError):
        connection.getresponse()


def test_hanging_up_is_not_free_and_holds_up_no_other_request(server, open_listener):
    server.play(Pause(LONG), "Next.")
    listener = open_listener(budget=Budget(tokens=50_000))
    pieces = listener.pieces()
    first = next(pieces)
    pieces.close()
    assert listener.ask() == "Next."
    assert listener.totals[0].output_tokens >= len(first) / 3
    assert len(listener.totals) == 2
