import json
import textwrap

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from remit.control.queries import inspect
from remit.control.tasks import propose
from remit.manifest.writer import build_manifest, to_yaml

CLEAN = """\
defaults:
  timezone: Europe/Berlin
tasks:
  report:
    schedule: daily at 9:00
    timeout: 90m
    shell: |
      echo one
      echo café
    permissions: {network: any}
"""


def definition(world, text):
    return world.apply_text(textwrap.dedent(text))[0].task.definition


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        f"---\n# tasks\n\n{CLEAN}\n\n...\n",
        CLEAN + "---\n",
        CLEAN.replace("Europe/Berlin", "europe/berlin").replace("any", "ANY").replace("90m", "1H 30M"),
        CLEAN.replace("network: any", "network: [any]"),
        json.dumps(
            {
                "tasks": {
                    "report": {
                        "timezone": "Europe/Berlin",
                        "schedule": "daily at 9:00",
                        "timeout": "90m",
                        "shell": "echo one\necho café\n",
                        "permissions": {"network": "any", "unconfined": False},
                    }
                }
            },
            indent="\t",
        ),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(world, saved):
    world.apply_text(CLEAN)
    assert [each.change for each in world.apply_text(saved)] == ["unchanged"]


def test_values_that_yaml_would_convert_stay_text(world):
    found = definition(world, "tasks: {a: {shell: true, env: {A: NO, B: on, C: 9:00, D: 1.10, E: 007, F: ''}}}")
    assert found.work.command == "true"
    assert found.env == {"A": "NO", "B": "on", "C": "9:00", "D": "1.10", "E": "007", "F": ""}


def test_json_escapes_make_whole_characters(world):
    assert definition(world, json.dumps({"tasks": {"a": {"shell": "echo 🙂"}}})).work.command == "echo 🙂"


def test_defaults_fill_in_key_by_key_and_only_where_they_apply(world):
    shell, agent = (
        each.task.definition
        for each in world.apply_text("""
defaults:
  model: ollama:qwen3
  budget: {run: $2, tokens: "1,000"}
  env: {A: a, B: a}
  schedule: "@daily"
  permissions: {network: any, tools: [shell]}
tasks:
  plain: {shell: [echo, hi], env: {B: b}, schedule: null}
  agent: {prompt: Look, budget: {run: 0.5}, permissions: {network: none}}
""")
    )
    assert (shell.env, shell.schedule, shell.work.argv) == ({"A": "a", "B": "b"}, None, ("echo", "hi"))
    assert (shell.permissions.network, shell.permissions.tools) == (("any",), None)
    assert (agent.work.budget.run, agent.work.budget.tokens, agent.schedule) == (0.5, 1000, "@daily")
    assert (agent.permissions.network, agent.permissions.tools) == ((), ("shell",))


def test_anchors_and_merges(world):
    results = world.apply_text("tasks:\n  a: &base {shell: date, timeout: 1m}\n  b: {<<: *base, timeout: 2m}\n")
    assert [(each.task.definition.work.command, each.task.definition.timeout.seconds) for each in results] == [
        ("date", 60),
        ("date", 120),
    ]


def test_paths_start_from_the_workspace_and_are_resolved(world):
    (world.work / "site" / "real").mkdir(parents=True)
    (world.work / "site" / "link").symlink_to("real")
    found = definition(world, "tasks: {a: {shell: ls, workspace: site, permissions: {read: [link, '~'], write: out}}}")
    assert found.workspace == str(world.work / "site")
    assert set(found.permissions.read) == {str(world.work / "site" / "real"), str(world.root / "user")}
    assert found.permissions.write == (str(world.work / "site" / "out"),)


def test_the_authors_zone_and_default_model_are_pinned(world, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    world.home.config.write_text('[agent]\nmodel = "ollama:first"\n')
    world.apply_text("tasks: {job: {prompt: Look}}")
    monkeypatch.setenv("TZ", "UTC")
    world.home.config.write_text('[agent]\nmodel = "ollama:second"\n')
    del world.session.config
    assert world.apply_text("tasks: {job: {prompt: Look}}")[0].change == "unchanged"
    stored = world.task()["definition"]
    assert (stored["timezone"], stored["model"]) == ("Asia/Tokyo", "ollama:first")


TEXT = st.text(
    st.characters(exclude_categories=["Cs"], exclude_characters="\0") | st.sampled_from(" \n\t#:'"), max_size=20
)


@settings(derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck))
@given(
    script=TEXT.filter(lambda text: text.strip() and not text.startswith("#!")),
    value=TEXT | st.sampled_from(["null", "~", "true", "1.0", "<<", "="]),
)
def test_what_is_exported_applies_without_a_change(world, script, value):
    world.apply(
        job={"shell": script, "env": {"V": value}, "schedule": "*/5 * * * *", "artifacts": "*.md", "grace": "90s"},
        agent={"prompt": script, "model": "ollama:q", "permissions": {"tools": []}},
    )
    exported = world.work / "exported.yaml"
    tasks = {each.task.name: each.task.definition for each in inspect.list_tasks(world.session)}
    exported.write_bytes(to_yaml(build_manifest(tasks)).encode())
    plan = propose.plan_apply(world.session, propose.load_manifests(world.session, [exported]))
    assert {each.change for each in plan.results} == {"unchanged"}
