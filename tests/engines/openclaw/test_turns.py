import os
import re
from types import SimpleNamespace

import pytest

from remit.control import secrets
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.engines.openclaw import attempt, exchange, run_openclaw
from remit.engines.openclaw.errors import OpenClawError
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Reason, Status
from remit.model.request import Request
from remit.operations.doctor.examine import check_agents, models
from remit.operations.doctor.findings import Installation
from remit.sandbox.processes.stop_signal import StopSignal
from tests.engines.openclaw.gateway import Turn, finishes
from tests.engines.openclaw.installed import TOKEN
from tests.support.outages import OUTAGES, unreachable
from tests.support.replies import replied

TURN = {"prompt": "Sum up the night.", "agent": "openclaw"}


@pytest.fixture
def take(world, gateway):
    """The engine in this process, which spares each case the start of a runner."""
    task = world.approved(**TURN)
    listening, cancelling = os.pipe()

    def take(*turns, token=TOKEN, timeout=None, cancel=False):
        gateway.turns = list(turns)
        endpoint = fast_replace(world.session.config.openclaw.endpoint(), key=token)
        request = Request("run", "büro", "manual", world.now, task.definition, task.grant.authority, endpoint=endpoint)
        site = SimpleNamespace(stop_signal=StopSignal(listening, timeout), environment={}, input=None, journal=None)
        site.work_check = None
        site.transcript, site.record_usage = SimpleNamespace(add=lambda *_: None), lambda _: None
        if cancel:
            turns[0].reached = SimpleNamespace(set=lambda: os.write(cancelling, b"!"))
        outcome = run_openclaw(request, site)
        if cancel:
            os.read(listening, 1)
        return outcome

    yield take
    os.close(listening)
    os.close(cancelling)


def test_a_run(world, gateway):
    gateway.turns = [finishes("failure"), Turn(f"All went well with {TOKEN}."), finishes(summary=f"Quiet. {TOKEN}")]
    world.approved(**TURN, model="Local/Big:8b", retries=1, retry_delay="1s", precheck="echo 3 new mails")
    world.start_clock()
    run = world.run()
    assert (run["status"], run["summary"]) == ("succeeded", "Quiet. [secret hidden]")
    assert run["usage"] == {"input_tokens": 300, "output_tokens": 30, "cost": None}
    assert "All went well with [secret hidden]." in world.output(run) and TOKEN not in world.output(run)
    first, second, reminder = (headers["x-openclaw-session-key"] for headers, _ in gateway.requests)
    assert first.startswith("remit:job") and first != second == reminder
    assert {headers["x-openclaw-model"] for headers, _ in gateway.requests} == {"Local/Big:8b"}
    body = gateway.requests[0][1]
    assert "3 new mails" in body["input"] and "comes from Remit" in body["instructions"]
    assert [tool["name"] for tool in body["tools"]] == ["finish"]


def test_a_failed_verify_goes_to_the_same_session_and_a_reply_to_a_new_one(world, gateway):
    gateway.turns = [finishes(summary="Early."), finishes(summary="Mended."), finishes(summary="Since Monday.")]
    world.approved(**TURN, verify="ls checked || { touch checked; exit 3; }")
    run = world.run()
    assert (run["status"], run["summary"], run["times_sent_back"]) == ("succeeded", "Mended.", 1)
    assert replied(world, run, "Since when?")["summary"] == "Since Monday."
    first, second, third = (headers["x-openclaw-session-key"] for headers, _ in gateway.requests)
    assert first == second != third and "No such file" in gateway.requests[1][1]["input"]
    assert re.search("Sum up.*Early.*Mended.*Since when", gateway.requests[2][1]["input"], re.DOTALL)


def test_shell_tasks_go_on_while_the_gateway_is_down(world, gateway):
    gateway.close()
    world.enable_all(job=TURN | {"schedule": "every 1m", "retry_delay": "1s"}, check={"schedule": "every 1m"})
    world.start_clock()
    world.minute()
    [run] = world.runs()
    assert run["attempts"][0]["reason"] == "unavailable"
    assert (world.outcomes("check"), world.state()) == (["succeeded"], ("enabled", None))


def test_with_no_token_nothing_is_sent(world, gateway, monkeypatch):
    monkeypatch.setenv("OPENCLAW_GATEWAY_TOKEN", TOKEN)
    secrets.delete(world.session, "OPENCLAW_GATEWAY_TOKEN")
    world.approved(**TURN)
    run = world.run()
    assert (run["reason"], gateway.requests) == ("secret-missing", [])
    assert "remit secret set OPENCLAW_GATEWAY_TOKEN" in run["message"]


def test_only_finish_decides(take, gateway):
    assert take(Turn("Success!"), Turn('{"outcome": "success"}')).reason is Reason.NO_RESULT
    assert take(finishes("great"), finishes("nothing_to_report")).nothing_to_report
    assert "The arguments do not fit" in gateway.requests[-1][1]["input"]
    assert take(finishes(summary="x" * 1_000_000)).summary.endswith("[The summary is cut here.]")
    assert not any("x-openclaw-model" in headers for headers, _ in gateway.requests)


def test_each_fault_has_its_reason_and_fix(take, gateway):
    def told(outcome):
        return f"{outcome.reason}: {outcome.detail} {outcome.advice}"

    for token in ("another-token", "two\nlines"):
        assert told(take(token=token)).startswith("model: ")
        assert told(take(token=token)).endswith("remit secret set OPENCLAW_GATEWAY_TOKEN")
    unknown = take(Turn(error=("invalid_request_error", f"Unknown model: {TOKEN}.")))
    assert unknown.reason is Reason.MODEL and "Unknown model: [secret hidden]." in unknown.detail
    broken = take(Turn(error=("api_error", "internal error")))
    assert (broken.reason, broken.usage.input_tokens) == (Reason.AGENT_FAILED, 100)
    assert take(Turn("Half of it", then="dies")).status is Status.AMBIGUOUS
    assert take(finishes(summary="x" * 5_000_000)).status is Status.AMBIGUOUS
    gateway.is_on = False
    assert told(take()).endswith("gateway.http.endpoints.responses.enabled true")
    gateway.close()
    assert told(take()).startswith("unavailable: ") and "openclaw gateway status" in take().advice


@pytest.mark.parametrize("outage", [*OUTAGES, "silent"])
def test_a_gateway_that_cannot_be_reached_is_unavailable(world, gateway, outage, monkeypatch):
    monkeypatch.setattr(exchange, "CONNECT_SECONDS", 0.05 if outage == "silent" else 30)
    with unreachable(outage) as address, pytest.raises(OpenClawError) as trouble:
        endpoint = fast_replace(world.session.config.openclaw.endpoint(), url=f"http://{address}", key=TOKEN)
        exchange.OpenClawClient(endpoint).turn("one", {"input": "Hello."}, print)
    assert (trouble.value.reason, trouble.value.in_a_turn) == (Reason.UNAVAILABLE, False)


def test_an_outage_of_its_provider_pauses_nothing_and_is_retried_only_as_the_task_says(world, gateway):
    gateway.turns = [Turn(error=("api_error", "upstream provider timeout"), tokens=(0, 0))] * 3
    world.approved(**TURN, retries=1, retry_delay="1s", schedule="@daily", enable=True, pause_after=1)
    world.fire()
    world.tick()
    world.minute()
    assert [each["reason"] for each in world.runs()[0]["attempts"]] == ["unavailable"] * 2
    assert (world.outcomes(), world.state()[0]) == (["unavailable"], "enabled")


def test_stopping(take, gateway, monkeypatch):
    assert take(Turn(then="works"), timeout=0.1).reason is Reason.TIMEOUT
    with monkeypatch.context() as patch:
        patch.setattr(attempt, "CONFIRM_SECONDS", 0.1)
        assert take(Turn(then="freezes"), cancel=True).reason is Reason.CANCEL_UNCONFIRMED
    gateway.hung_up.clear()
    assert take(Turn(then="works"), cancel=True).reason is Reason.REQUESTED
    assert gateway.hung_up.is_set()


def test_doctor(world, gateway):
    world.approved(**TURN)
    installation = Installation(world.home, loaded_config=world.session.config, opened_session=world.session)
    assert [each.fix for each in (*models.check_models(installation), *check_agents(installation))] == [None, None]
    gateway.is_on = False
    [finding] = check_agents(installation)
    assert "responses.enabled true" in finding.fix and not gateway.requests


def test_a_turn_goes_only_to_the_gateway_that_was_approved(world, gateway):
    world.approved(**TURN)
    world.home.config.write_text(world.home.config.read_text().replace(gateway.url, f"{gateway.url}/elsewhere"))
    world.configure("")
    run = world.run()
    assert (run["reason"], world.state()[0], gateway.requests) == ("tool-unavailable", "needs_attention", [])
    assert "remit approve job && remit resume job" in run["message"]
    [finding] = check_agents(Installation(world.home, loaded_config=world.session.config, opened_session=world.session))
    assert "remit approve" in finding.fix
    [review] = build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms()))
    assert f"It was {gateway.url} with" in " ".join(review.warnings)
    approved = world.approve().grant.authority
    assert approved.allows_gateway(endpoint := world.session.config.openclaw.endpoint())
    assert not approved.allows_gateway(fast_replace(endpoint, key_variable="ANOTHER"))
    assert not fast_replace(approved, agent=None).allows_gateway(endpoint)
