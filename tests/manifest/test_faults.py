import json

import pytest

from remit.control.queries import inspect
from remit.manifest import files, yaml_parser
from remit.model import limits
from remit.model.errors import BadInput

START = "tasks:\n  good:\n    shell: date\n  bad:\n"


def refusal(world, text):
    with pytest.raises(BadInput) as error:
        world.apply_text(text)
    assert inspect.list_tasks(world.session) == []
    return error.value.message.removeprefix(f"{world.work}/")


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("shedule: daily at 9", "Did you mean 'schedule'?"),
        ("every: 1d", "Did you mean 'schedule'?"),
        ("command: ls", "Did you mean 'shell'?"),
        ("Timeout: 5m", "Did you mean 'timeout'?"),
        ("aproval: required", "unknown key"),
        ("runs_on: two words", "a label is up to 32"),
        ("retries: 26", "less than or equal to 25"),
        ("permissions: {wirte: [.]}", "Did you mean 'write'?"),
        ("schedule: */5 * * * *", "quote it"),
        ("schedule: * * * * *", "quote it"),
        ("schedule: @daily", "quote it"),
        ("schedule: sometimes", "bad.schedule"),
        ("schedule: 0 0 30 2 *", "never"),
        ("schedule: once at 2020-01-01 09:00", "has passed"),
        ("timezone: Europe/Berln", "Europe/Berlin"),
        ("timeout: 30", "not a duration"),
        ("timeout: 0s", "out of range"),
        ("grace: 5m", "with a schedule"),
        ("overlap: replace", "It can be: skip, queue, allow"),
        ("pause_after: 0", "greater than or equal to 1"),
        ("pause_after: often", "whole number"),
        ("prompt: Look", "not both"),
        ("model: ollama:q", "only to a task with a `prompt`"),
        ("shell: again", "given twice; the first is on line 5"),
        ("description: a: b", "quote it"),
        ("description: !important", "quote it"),
        ("workspace: nowhere", "nowhere does not exist"),
        ("workspace: ../remit-home", "Remit's home"),
        ("permissions: {read: [missing]}", "missing does not exist"),
        ("permissions: {read: ['*.log']}", "Wildcards"),
        ("permissions: {write: [no/such/folder]}", "does not exist"),
        ("permissions: {write: [no/report.md]}", "Create it first"),
        ("permissions: {write: [../remit-home/remit.db]}", "Remit's home"),
        ("permissions: {network: [https://shop.example/health]}", "Leave out any scheme"),
        ("limits: {memory: 512}", "a number and a unit"),
        ("permissions: {delete: false}", "holds only an agent"),
        ("permissions: {unconfined: maybe}", "true or false"),
        ("permissions: {unconfined: true, write: [.]}", "would not hold"),
        ("permissions: {unconfined: true, network: none}", "would not hold"),
        ("permissions: {tools: [shell]}", "only to a task with a `prompt`"),
        ("permissions: [read]", "must be a map"),
        ("env: {PATH: 'bin:$PATH'}", "not expanded"),
        ("env: {1A: x}", "variable's name"),
        ("env: {REMIT_TASK: x}", "set by Remit"),
        ("env: {A: }", "needs a value"),
        ('env: {A: "\\0"}', "NUL"),
        ('env: {A: "\\ud83d"}', "half of a character"),
        ("artifacts: [../secret]", "leads out"),
        ("artifacts: ['a**b']", "not a pattern"),
    ],
)
def test_a_bad_key_is_named_with_its_line(world, key, words):
    message = refusal(world, f"{START}    shell: date\n    {key}\n")
    assert message.startswith("remit.yaml:6: ")
    assert words in message


@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("model: claude", "provider:name"),
        ("model: antropic:claude", "Did you mean 'anthropic'?"),
        ("env: {ANTHROPIC_API_KEY: dummy}", "key must not be in a task"),
        ("env: {OTHER: a-dummy-key}", "key must not be in a task"),
        ("agent: codexx", "codex"),
        ("timeout: none", "must have a timeout"),
        ("budget: {run: -1}", "greater than 0"),
        ("budget: {run: nan}", "finite"),
        ("budget: {run: '0,50'}", "must be a number"),
        ("budget: {run: 2, day: 1}", "no run could ever start"),
        ("permissions: {tools: [reed_file]}", "Did you mean 'read_file'?"),
    ],
)
def test_a_bad_agent_key_is_named_with_its_line(world, monkeypatch, key, words):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-dummy-key")
    message = refusal(world, f"{START}    prompt: Look\n    {key}\ndefaults: {{model: 'anthropic:m'}}\n")
    assert message.startswith("remit.yaml:6: ")
    assert words in message


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "no tasks"),
        ("- a\n", 1, "no tasks"),
        ("task:\n  a: {shell: date}\n", 1, "Did you mean 'tasks'?"),
        ("tasks:\n  - shell: date\n", 1, "a map from"),
        (START, 4, "needs `shell`"),
        (START + "    prompt: Look\n", 5, "needs a `model`"),
        (START + '    shell: "#!/bin/bash\\ndate"\n', 5, "[bash, -ec, SCRIPT]"),
        (START + "    shell: [ -f x ]\n", 5, "quote it"),
        (START + "    shell: 'open\n\n\n", 5, "quoted scalar"),
        (START + "\tshell: date\n", 5, "not tabs"),
        ("tasks:\n  my task: {shell: date}\n", 2, "cannot be a task's name"),
        ("tasks:\n  a: {shell: date}\n  a: {shell: ls}\n", 3, "given twice"),
        ("tasks: {a: {shell: date}}\n---\ntasks: {}\n", 2, "second document"),
        ("tasks:\n  a: {shell: date}\ndefaults:\n  schedule: whenever\n", 4, "schedule"),
        ("defaults:\n  timezon: UTC\ntasks: {}\n", 2, "defaults.timezon"),
        ("tasks:\n  a: {shell: café}\n".encode("latin-1"), 2, "UTF-8"),
        ("tasks: &loop {a: *loop}", 1, "alias"),
    ],
)
def test_a_bad_file_is_named_with_its_line(world, text, line, words):
    message = refusal(world, text)
    assert message.startswith(f"remit.yaml:{line}: ")
    assert words in message


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: "#" * (limits.MANIFEST_BYTES + 1), "limit of 8 MiB"),
        (lambda: "tasks: " + "[" * 100_000, "nested more than"),
        (lambda: json.dumps({"tasks": {"a": {"prompt": "x" * (limits.PROMPT_CHARS + 1)}}}), "limit is 100,000"),
        (lambda: json.dumps({"tasks": {"a": {"shell": "é" * 60_000}}}), "limit of 100,000 bytes"),
        (lambda: json.dumps({"tasks": {"a": {"shell": ["x"] * 257}}}), "limit is 256"),
        (lambda: "tasks: {a: {shell: [&x " + "x" * 90_000 + ", *x" * 12 + "]}}", "limit of 1 MiB"),
        (
            lambda: f"defaults: {{shell: {'x' * 99_000}}}\ntasks:\n" + "".join(f"  t{n}:\n" for n in range(700)),
            "over 64 MiB",
        ),
        (
            lambda: "a: &a {" + ", ".join(f"k{n}: v" for n in range(1000)) + "}\nb: {<<: [" + "*a, " * 1100 + "]}",
            "1,000,000 values",
        ),
    ],
)
def test_limits_are_enforced(world, make, words):
    assert words in refusal(world, make())


def test_the_longest_prompt_and_script_are_taken(world):
    world.apply(agent={"prompt": "x" * limits.PROMPT_CHARS, "model": "ollama:q"})
    world.approved(shell="#" * (limits.ARGUMENT_BYTES - 8) + "\necho ok")
    assert world.run()["summary"] == "ok"


@pytest.mark.parametrize("item", ["- ab\n", '- "\\ud83d\\ude42"\n'])
def test_values_are_counted_before_they_are_read(monkeypatch, item):
    monkeypatch.setattr(yaml_parser, "MANIFEST_VALUES", 10)
    assert [yaml_parser.find_line_over_value_limit(item.encode() * count) for count in (9, 10)] == [None, 10]
    assert yaml_parser.find_line_over_value_limit(b"text: |\n" + b"  - a, b\n" * 20) is None


def test_no_file_is_read_in_a_folder_that_has_too_many(world, monkeypatch):
    monkeypatch.setattr(files, "_MAX_FILES", 2)
    for name in "abc":
        (world.work / f"{name}.yaml").write_text("[")
    listing = files.list_files([world.work])
    assert (listing.files, ["holds over 2" in each.message for each in listing.faults]) == ([], [True])
