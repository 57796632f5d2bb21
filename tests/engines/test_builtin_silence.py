import time

from tests.support.model_server import finish


def test_a_model_that_is_silent_for_a_quarter_of_an_hour_is_left_alone(agent, monkeypatch):
    clock, skipped = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: clock() + sum(skipped))

    def after_long_thought(_request):
        skipped.append(900)
        return finish("success", "At last.")

    outcome = agent.attempt(after_long_thought, timeout=3_600)
    assert (outcome.reason, outcome.summary, len(agent.server.requests)) == (None, "At last.", 1)
