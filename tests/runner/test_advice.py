"""The advice that a run's owner gets is the narrowest that works."""

from remit.model.advice import explain
from remit.model.money import dollars
from remit.model.outcome import Outcome, Reason
from tests.sandbox.world import python


def test_a_refused_write_to_tmp_is_offered_the_runs_own_folder_first(confined):
    message = confined.ran(shell="echo x > /tmp/remit-test-$REMIT_RUN_ID")["message"]
    assert message.index("$TMPDIR") < message.index("--allow-write /tmp")


def test_a_failure_for_want_of_shared_memory_says_so(confined, sandbox_name):
    receipt = confined.ran(shell=["/usr/bin/python3", *python("import multiprocessing as m; m.Lock()")[1:]])
    hints = ["install bubblewrap" in each for each in receipt["warnings"]]
    assert (receipt["reason"], hints) == (("exit-code", [True]) if sandbox_name == "landlock" else (None, []))


def test_a_task_from_a_manifest_is_to_be_changed_there(world):
    world.enabled(daily_cap=1)
    world.minute()
    world.minute()
    manifest = world.work / "remit.yaml"
    assert world.runs()[-1]["message"].endswith(f"Raise `daily_cap` in {manifest}, then: remit apply {manifest}")
    assert explain(Outcome(Reason.MEMORY_LIMIT), "job", "ab12", is_agent=False).endswith("remit edit job")


def test_dollars_have_four_places_from_a_cent_up():
    assert [dollars(each) for each in (5.400225, 0.5, 0.000123, 0)] == ["$5.4002", "$0.50", "$0.000123", "$0.00"]
