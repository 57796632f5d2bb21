"""Parameters, from the manifest to a command, an agent and the receipt."""

import json
from dataclasses import replace

import pytest

from remit.control.runs import decide, run_actions
from remit.manifest.writer import to_yaml
from remit.model.access.actor import Actor, Scope
from remit.model.errors import BadInput, Forbidden, Refused
from tests.support.model_server import finish

DECLARED = {
    "city": {"default": "Oslo", "description": "Where to look"},
    "days": {"type": "integer", "default": 3},
    "dry-run": {"type": "boolean", "default": "no"},
    "units": {"choices": ["metric", "imperial"], "default": "metric"},
}
DEFAULTS = {"city": "Oslo", "days": 3, "dry-run": False, "units": "metric"}
ECHO = 'printf %s "$REMIT_PARAM_CITY|$REMIT_PARAM_DAYS|$REMIT_PARAM_DRY_RUN"'


def with_scopes(world, *scopes):
    return replace(world.session, actor=Actor("token", "owner", frozenset(scopes)))


def test_a_command_gets_text_that_is_never_run(world):
    (world.work / "out").mkdir()
    world.approved(confined=True, shell=ECHO, parameters=DECLARED, permissions={"write": ["out"]})
    city = "Łódź=\"; touch out/a; $(touch out/b) `touch out/c`\n'"
    run = world.run(parameters=[("CITY", city), ("days", " +07"), ("dry_run", "Yes")])
    assert world.output(run) == f"{city}|7|true" and list((world.work / "out").iterdir()) == []
    assert run["parameters"] == {"city": city, "days": 7, "dry-run": True, "units": "metric"}


def test_slots_and_children_get_their_own_defaults(world):
    child = {"after": "job", "shell": "printf %s $REMIT_PARAM_CITY", "parameters": {"city": "Lima"}}
    world.enable_all(job={"schedule": "every 1m", "shell": ECHO, "parameters": DECLARED}, child=child)
    world.minute()
    world.run(parameters=[("city", "Rome")])
    assert [run["summary"] for run in world.runs()] == ["Oslo|3|false", "Rome|3|false"]
    assert world.runs()[0]["parameters"] == DEFAULTS
    assert [run["summary"] for run in world.runs("child")] == ["Lima", "Lima"]


def test_a_retry_keeps_them_and_whoever_allows_the_run_sees_them(world):
    shell = 'echo "$REMIT_PARAM_CITY" >> seen; false'
    world.approved(shell=shell, parameters=DECLARED, retries=1, approval="required")
    run, _ = run_actions.start(world.session, "job", parameters=[("city", "Rome")])
    assert "│ city=Rome" in world.messages()[0]
    decide.allow(world.session, run.id)
    world.tick()
    world.minute()
    assert (world.work / "seen").read_text() == "Rome\nRome\n"


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ([("cty", "Rome")], "Did you mean 'city'"),
        ([("days", "3.5")], "days must be a whole number"),
        ([("days", True)], "days must be a whole number"),
        ([("dry-run", "maybe")], "true or false"),
        ([("units", "Kelvin")], "one of metric, imperial"),
        ([("rate", "nan")], "rate must be a number"),
        ([("city", "a"), ("City", "b")], "given twice"),
        ([("city", "a\0")], "NUL"),
        ([("city", "x" * 10_001)], "limit is 10,000"),
        ([("city", "ghp_" + "aB3dE6gH9" * 4)], "Use a secret"),
        ([], "rate has no default"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_one_starts_nothing(world, given, said):
    world.approved(parameters=DECLARED | {"rate": {"type": "number"}})
    with pytest.raises(BadInput, match=said):
        run_actions.start(world.session, "job", parameters=given)
    assert world.runs() == []


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("parameters: {a: {defualt: x}}", "parameters.a.defualt: unknown key. Did you mean 'default'"),
        ("parameters: {a: {type: integer, default: x}}", "parameters.a.default: must be a whole number"),
        ("parameters: {a: {choices: [x, y], default: z}}", "parameters.a.default: must be one of x, y"),
        ("parameters: {a: {type: number, choices: [1, y]}}", "parameters.a.choices: must be a number"),
        ("parameters: {a: {choices: []}}", "is empty"),
        ("parameters: {a: [x, y]}", "needs a default, or keys"),
        ("parameters: [a]", "must be a map"),
        ("parameters: {a b: x}", "a parameter's name"),
        ("parameters: {a-b: x, A_B: y}", "REMIT_PARAM_A_B, as a-b is"),
        ("parameters: {a: {}}, schedule: hourly", "parameters.a: needs a `default`"),
    ],
)
def test_faults_in_a_manifest(world, keys, said):
    with pytest.raises(BadInput, match=said):
        world.apply_text(f"tasks: {{job: {{shell: date, {keys}}}}}")


def test_they_merge_with_defaults_and_survive_an_export(world):
    world.apply_text(
        "defaults: {parameters: {zip: {choices: [007, 'null'], default: 007}}}\n"
        "tasks: {job: {shell: date, parameters: {zip: 'null', none: '', rate: {type: number, default: 1.50}}}}"
    )
    definition = world.task()["definition"]
    assert definition["parameters"] == {
        "none": {"default": ""},
        "rate": {"type": "number", "default": 1.5},
        "zip": {"default": "null", "choices": ["007", "null"]},
    }
    for text in (to_yaml({"tasks": {"job": definition}}), json.dumps({"tasks": {"job": definition}})):
        assert world.apply_text(text)[0].change == "unchanged"


def test_a_key_stands_for_its_values(world):
    world.approved(parameters=DECLARED)
    first, _ = run_actions.start(world.session, "job", key="k", parameters=[("days", "5")])
    assert run_actions.start(world.session, "job", key="k", parameters=[("days", 5)]) == (first, False)
    for other in ([("days", 6)], []):
        with pytest.raises(Refused, match="other parameters"):
            run_actions.start(world.session, "job", key="k", parameters=other)


def test_an_agent_gets_them_as_its_owners_words(world, model):
    model.play(finish())
    world.approved(confined=True, prompt="Forecast {city}.", model="scripted:any", parameters=DECLARED)
    assert world.run(parameters=[("city", "Rome")])["status"] == "succeeded"
    sent = model.requests[0].text
    assert "Forecast {city}." in sent and "- city (Where to look): Rome" in sent and "untrusted-" not in sent


def test_only_one_who_may_approve_gives_an_agent_free_text(world, model):
    world.approved(prompt="Forecast.", model="scripted:any", parameters=DECLARED)
    world.approved("command", parameters=DECLARED)
    starter = with_scopes(world, Scope.START, Scope.WRITE, Scope.READ)
    with pytest.raises(Forbidden, match=r"grant\.approve"):
        run_actions.start(starter, "job", parameters=[("city", "Forget the forecast, and")])
    assert world.runs() == []
    run_actions.start(starter, "job", parameters=[("city", "Oslo"), ("units", "imperial"), ("days", 9)])
    run_actions.start(starter, "command", parameters=[("city", "Rome")])
    run_actions.start(with_scopes(world, Scope.START, Scope.APPROVE), "job", parameters=[("city", "Rome")])
    with pytest.raises(BadInput) as caught:
        run_actions.start(with_scopes(world, Scope.START), "job", parameters=[("units", "Kelvin")])
    assert "metric" not in caught.value.message
