"""precheck, verify, notes, and what an agent is told of its last runs."""

import shutil

import pytest

from tests.support.model_server import call, finish

AGENT = {"prompt": "Report.", "model": "scripted:any"}


@pytest.mark.parametrize(
    ("precheck", "outcome", "notices"),
    [
        ("exit 1", "nothing-to-do", []),
        ("exit 2", "precheck-failed", ["failure"]),
        ("touch new", "permission", ["attention"]),
    ],
)
def test_a_precheck_that_does_not_say_go_on_costs_no_model_call(world, model, precheck, outcome, notices):
    receipt = world.ran(**AGENT, precheck=precheck)
    assert (receipt["reason"], model.requests, world.notices()) == (outcome, [], notices)


def test_what_a_precheck_prints_is_the_input_and_not_the_output(confined):
    world = confined
    job = {"precheck": "echo found", "shell": 'echo "got $(cat "$REMIT_INPUT")"', "verify": "echo checked"}
    child = {"after": "job", "precheck": 'grep -q got "$REMIT_INPUT"', "shell": 'cat "$REMIT_INPUT"'}
    world.enable_all(job=job | {"permissions": {}}, child=child)
    assert (world.run()["summary"], world.runs("child")[0]["summary"]) == ("got found", "got found")


def test_finding_nothing_uses_no_cap_and_ends_the_incident_of_a_broken_precheck(world):
    world.enabled(precheck="exit $(cat status)", daily_cap=2, expect_success_within="150s")
    for status in "21110":
        (world.work / "status").write_text(status)
        world.minute()
    assert world.outcomes() == ["precheck-failed", *["nothing-to-do"] * 3, "succeeded"]
    assert world.notices() == ["failure", "recovery"]


def test_verify_has_the_last_word_and_an_agent_knows_its_last_runs(world, model):
    model.play(finish("success", "I wrote it."))
    keys = {"verify": "ls out/report", "permissions": {"write": ["out"]}}
    receipt = world.ran(**AGENT, **keys)
    assert (receipt["reason"], receipt["summary"], world.notices()) == ("verify-failed", "I wrote it.", ["failure"])
    assert "No such file" in receipt["message"]
    notes = call("write_file", path="$REMIT_NOTES/seen", content="1")
    model.play(call("write_file", path="out/report", content="x"), notes, finish())
    receipt = world.run()
    assert (receipt["status"], [each["path"] for each in receipt["changes"]]) == (
        "succeeded",
        [f"{world.work}/out/report"],
    )
    assert "failed: I wrote it." in model.requests[0].text


def test_notes_last_between_a_tasks_runs_and_are_its_alone(confined):
    world = confined
    script = 'echo $REMIT_RUN_ID >> "$REMIT_NOTES/seen"; cat "$REMIT_NOTES"/seen "$REMIT_NOTES"/../*/seen 2>&-'
    script += " | sort -u | wc -l"
    world.enable_all(**{name: {"shell": script, "permissions": {}} for name in ("job", "other")})
    assert [world.run(name)["summary"] for name in ("job", "job", "other")] == ["1", "2", "1"]


def test_notes_are_bounded_and_never_thrown_away(world):
    task = world.approved(shell='echo ran; head -c 9M /dev/zero >> "$REMIT_NOTES/big"')
    summaries = [world.run()["summary"] for _ in range(3)]
    assert (world.outcomes(), summaries) == (["succeeded", "notes-limit", "notes-limit"], ["ran", "ran", None])
    shutil.rmtree(folder := world.home.notes(task.id))
    assert folder in world.runs()[-1]["message"]
    assert world.run()["status"] == "succeeded"
