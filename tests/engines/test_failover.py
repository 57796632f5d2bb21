"""The rule for waiting and for falling back, on a clock that the test sets."""

import pytest

from remit.engines import failover
from remit.engines.model_errors import ModelFault, ProviderFailure, describe_fault
from remit.model.outcome import Reason
from remit.model.request import Endpoint

A, B = (Endpoint(name, "openai-chat", "m") for name in "ab")


class Models:
    """Plays the providers. Each has a function from the time to its fault and the wait that it asks for, or to None."""

    def __init__(self, behaviours, timeout=1800):
        self.now, self.tries, self.notes, self._behaviours = 0.0, [], [], behaviours
        self.failover = failover.Failover(
            list(behaviours), lambda: timeout - self.now, self.notes.append, lambda: self.now
        )

    def ask(self):
        failed = {}
        while True:
            endpoint, seconds = self.failover.choose(failed)
            self.now += seconds
            self.tries.append(endpoint.provider)
            if not (fault := self._behaviours[endpoint](self.now)):
                self.failover.record_reply(endpoint)
                return endpoint
            failed[endpoint] = error = describe_fault(fault[0], endpoint, "No.", None)
            error.retry_after = fault[1]
            self.failover.record_failure(endpoint, error)


def fails(fault=ModelFault.OUT_OF_ORDER, asks=None, *, after=-1, until=float("inf")):
    return lambda now: (fault, asks) if after < now < until else None


def works(_):
    return None


@pytest.mark.parametrize("asks", [None, 0])
def test_a_long_outage_is_waited_out_without_a_flood_of_requests_or_notes(asks):
    models = Models({A: fails(asks=asks, until=1200)})
    assert models.ask() == A
    assert 1200 <= models.now <= 1230 and len(models.tries) < 70 and len(models.notes) <= 1


def test_it_waits_just_as_long_as_it_is_asked_to():
    models = Models({A: fails(ModelFault.RATE, 600, until=1)})
    models.ask()
    assert (models.now, models.tries) == (600, ["a", "a"])
    assert models.notes == [
        "Waiting 600 s, as asked, to try a:m again. The provider a is limiting the rate of requests: No."
    ]


@pytest.mark.parametrize(("asks", "earliest", "latest"), [(3600, 0, 0), (None, 1769, 1800)])
def test_it_gives_up_when_the_next_try_would_be_too_late(asks, earliest, latest):
    models = Models({A: fails(asks=asks)})
    with pytest.raises(ProviderFailure) as raised:
        models.ask()
    assert raised.value.reason is Reason.UNAVAILABLE and earliest <= models.now <= latest


def test_a_lost_network_is_waited_for_in_full_only_once_a_provider_has_answered():
    never = Models({A: fails(ModelFault.UNREACHABLE), B: fails(ModelFault.UNREACHABLE)})
    with pytest.raises(ProviderFailure, match=r"^a:m: The provider a could not.* b:m: The provider b could not"):
        never.ask()
    assert 30 < never.now <= 60
    lost = Models({A: fails(ModelFault.UNREACHABLE, after=0, until=900)})
    lost.ask()
    lost.now += 1
    assert lost.ask() == A and lost.now >= 900


@pytest.mark.parametrize(
    ("first", "tries"),
    [
        (fails(until=0.1), "aa"),
        (fails(), "aaab"),
        (fails(ModelFault.RATE, 20), "ab"),
        *((fails(fault), "ab") for fault in (ModelFault.KEY, ModelFault.QUOTA, ModelFault.NO_SUCH_MODEL)),
    ],
)
def test_a_fallback_answers_unless_a_short_wait_will_do(first, tries):
    models = Models({A: first, B: works})
    models.ask()
    assert "".join(models.tries) == tries and models.now < 2
    assert [warning[:45] for warning in models.failover.warnings] == (
        ["The fallback b:m answered in place of a:m. Th"] if "b" in tries else []
    )


@pytest.mark.parametrize(("asks", "back_at"), [(20, 300), (900, 900)])
def test_the_first_model_is_left_alone_for_a_while_and_then_takes_over_again(asks, back_at):
    models = Models({A: fails(ModelFault.RATE, asks, until=1), B: works})
    models.ask()
    models.now = back_at - 1
    assert models.ask() == B
    models.now = back_at
    assert (models.ask(), "".join(models.tries)) == (A, "abba")


@pytest.mark.parametrize("fault", [ModelFault.KEY, ModelFault.REJECTED, ModelFault.OUT_OF_ORDER])
def test_a_fallback_that_fails_too_does_not_end_the_wait_for_the_first(fault):
    models = Models({A: fails(until=100), B: fails(fault)})
    assert models.ask() == A and models.now < 131
    assert models.failover.warnings == ()


@pytest.mark.parametrize("fault", [ModelFault.TOO_LONG, ModelFault.REJECTED])
def test_a_request_that_is_itself_at_fault_goes_back_to_the_agent(fault):
    models = Models({A: fails(fault, until=1), B: works})
    with pytest.raises(ProviderFailure) as raised:
        models.ask()
    models.now = 1
    assert (raised.value.fault, models.ask()) == (fault, A)
