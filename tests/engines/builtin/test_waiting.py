import time

from tests.support.model_server import call, finish, reply


def test_a_model_that_is_silent_for_a_quarter_of_an_hour_is_left_alone(agent, monkeypatch):
    clock, skipped = time.monotonic, []
    monkeypatch.setattr(time, "monotonic", lambda: clock() + sum(skipped))

    def after_long_thought(_request):
        skipped.append(900)
        return finish("success", "At last.")

    outcome = agent.attempt(after_long_thought, timeout=3_600)
    assert (outcome.reason, outcome.summary, len(agent.server.requests)) == (None, "At last.", 1)


def test_questions_are_bounded_in_length_and_number(agent):
    asked = []
    agent.ask = lambda question: asked.append(question) or "Yes."
    questions = ["?" * 10_001, "?" * 10_000, *["Sure?"] * 10]
    steps = [reply(*(call("ask", question=each) for each in some)) for some in (questions[:1], questions[1:])]
    agent.attempt(*steps, finish(), tools=("ask",))
    too_long, *_, too_many = agent.server.requests[-1].results
    assert asked == questions[1:11]
    assert "10000" in too_long.replace(",", "") and "asked 10 questions" in too_many
