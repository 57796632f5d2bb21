"""The advice that a run's owner gets is the narrowest that works."""

from remit.model.outcome import Outcome, Reason
from remit.model.outcome_advice import explain_outcome
from remit.model.text.formats import format_dollars


def test_a_task_from_a_manifest_is_to_be_changed_there(world):
    world.enabled(daily_cap=1)
    world.minute()
    world.minute()
    manifest = world.work / "remit.yaml"
    assert world.runs()[-1]["message"].endswith(f"Raise `daily_cap` in {manifest}, then: remit apply {manifest}")
    assert explain_outcome(Outcome(Reason.MEMORY_LIMIT), "job", "ab12", is_agent=False).endswith("remit edit job")


def test_dollars_have_four_places_from_a_cent_up():
    assert [format_dollars(each) for each in (5.400225, 0.5, 0.000123, 0)] == ["$5.4002", "$0.50", "$0.000123", "$0.00"]
