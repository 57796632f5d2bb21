import json
from pathlib import Path

import pytest

from tests.support.in_process import commands

FAULTY = """\
tasks:
  one:
    shel: date
    timeout: 30
    schedule: sometimes
    grace: 5m
  two:
    shell: date
    after: one
    permissions:
      read:
        - missing
        - .
        - absent
    notify: nobody
  three:
    after: nothing
  four: {shell: date, after: five}
  five: {shell: date, after: four}
"""


def places(report):
    return [(each["file"], each["line"], each["task"], each["key"]) for each in report["faults"]]


def test_every_fault_is_given_once_with_its_place(cli, write):
    write("ops/a.yaml", FAULTY)
    write("ops/b.yaml", "defaults:\n  schedule: never ever\ntasks:\n  six: {shell: date}\n  seven: {shell: date}")
    assert places(cli("check ops --json", expect=2)) == [
        ("ops/a.yaml", 3, "one", "shel"),
        ("ops/a.yaml", 4, "one", "timeout"),
        ("ops/a.yaml", 5, "one", "schedule"),
        ("ops/a.yaml", 12, "two", "permissions.read"),
        ("ops/a.yaml", 14, "two", "permissions.read"),
        ("ops/a.yaml", 15, "two", "notify.to"),
        ("ops/a.yaml", 16, "three", None),
        ("ops/a.yaml", 17, "three", "after.task"),
        ("ops/a.yaml", 18, "four", "after.task"),
        ("ops/a.yaml", 19, "five", "after.task"),
        ("ops/b.yaml", 2, "six", "schedule"),
    ]
    assert "ops/a.yaml:3: one.shel: unknown key. Did you mean 'shell'?\n" in cli("check ops", expect=2)


def test_a_broken_file_hides_no_other_and_blames_no_child(cli, write):
    write("ops/a.yaml", "tasks:\n  parent: [")
    write("ops/b.yaml", "tasks:\n  child: {shell: date, after: parent, retries: many}")
    assert [each[::3] for each in places(cli("check ops --json", expect=2))] == [
        ("ops/a.yaml", None),
        ("ops/b.yaml", "retries"),
    ]


def test_standalone_still_finds_what_the_files_alone_show(cli, write):
    write("a.yaml", FAULTY)
    assert [each[1] for each in places(cli("check a.yaml --standalone --json", expect=2))] == [3, 4, 5, 16, 18, 19]


def test_standalone_judges_sockets_and_patterns_without_looking_for_them(cli, write):
    sound = "{sockets: [/no/db.sock, /dev/log, '@bus'], listen: [0], write: [/no/report-*.csv]}"
    write("a.yaml", f"tasks:\n  a:\n    shell: date\n    permissions: {sound}\n")
    assert cli("check a.yaml --standalone --json")["valid"]
    write("a.yaml", "tasks:\n  a:\n    shell: date\n    permissions: {sockets: [/], write: [/no/*]}\n")
    faults = cli("check a.yaml --standalone --json", expect=2)["faults"]
    assert {each["key"] for each in faults} == {"permissions.sockets", "permissions.write"}


@pytest.mark.parametrize("path", sorted(Path(__file__).parents[3].glob("examples/*.yaml")), ids=lambda path: path.name)
def test_the_examples_pass_standalone(cli, write, path):
    write("a.yaml", path.read_text())
    assert cli("check a.yaml --standalone --json")["valid"]


def test_standalone_needs_no_home_and_says_what_it_left(tmp_path, monkeypatch, capsys):
    (user_home := tmp_path / "nobody").mkdir()
    monkeypatch.setenv("HOME", str(user_home))
    monkeypatch.setenv("REMIT_HOME", str(user_home / "remit"))
    tasks = {
        "a": {"shell": "date", "workspace": "/srv/no-shop", "notify": "ops", "after": "backup"},
        "b": {"prompt": "Look", "model": "local:big", "agent": "claude-code", "permissions": {"write": ["/no/out.md"]}},
        "c": {"prompt": "Look", "permissions": {"tools": ["tickets.find"]}},
        "d": {"prompt": "Look", "agent": "ours", "repository": "/no/repository"},
    }
    (manifest := tmp_path / "tasks.json").write_text(json.dumps({"tasks": tasks}))
    printed = commands(capsys)(f"check --standalone {manifest}")
    for words in ("4 tasks", "channels: ops", "providers: local", "servers: tickets", "agents: ours", "them: backup"):
        assert words in printed
    assert list(user_home.iterdir()) == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("```yaml\ntasks: {}\n```", "Remove the ``` lines"),
        ("tasks:\n  job:\n    shell:\u00a0date", "a.yaml:3: there is a no-break space"),
        ("tasks:\n  job:\n    timeout:\u00a05m\n    shell: date", "a.yaml:3: there is a no-break space"),
        ('// ours\n{\n"tasks": {}}', "A comment starts with #"),
    ],
)
def test_the_cause_of_a_pasted_fault_is_named(cli, write, text, words):
    write("a.yaml", text)
    assert words in cli("check a.yaml", expect=2)


def test_standalone_judges_a_task_for_openclaw_by_that_engines_rules(cli, write):
    task = "tasks:\n  a: {prompt: Look, agent: openclaw, model: anthropic/big, permissions: {unconfined: %s}}\n"
    write("a.yaml", task % "true")
    assert "openclaw" not in cli("check a.yaml --standalone")
    write("a.yaml", task % "false")
    assert [each["key"] for each in cli("check a.yaml --standalone --json", expect=2)["faults"]] == ["agent"]
