"""A manifest has faults that name a line of it, or gives definitions that read back and export without a change."""

import json

from remit.control.tasks import propose
from remit.manifest import keys
from remit.manifest.writer import build_manifest, to_yaml
from remit.model.definition import Definition
from remit.validation import Section
from tests.fuzz.targets import check_message

_TASKS = (
    {"shell": ["sh", "-c", "true"], "schedule": "daily at 9", "timezone": "europe/paris", "grace": "1h", "pool": "A"},
    {"shell": "a\n\tb\n", "env": {"A": " 1", "B": "null"}, "limits": {"memory": "1.5g", "processes": "1,000"}},
    {"shell": "a", "permissions": {"read": ["."], "write": "out", "network": ["*.a.test:8443", "::1", "bücher.test"]}},
    {"prompt": "Look.", "model": "ollama:q", "budget": {"run": "$0.5", "tokens": 9}, "permissions": {"tools": "ask"}},
    {"shell": "a", "after": {"task": "b", "on": "failure", "matches": "^a+", "delay": "1m"}, "approval": "required"},
    {"shell": "a", "github": {"events": ["push"], "branches": "v*"}, "repository": {"source": "github:a/b"}},
    {"shell": "a", "webhook": True, "overlap": "allow", "concurrency": 2, "retries": 1, "notify": {"when": "always"}},
    {"shell": "a", "precheck": "b", "verify": ["c"], "artifacts": "**/*.md", "timeout": "none", "description": "é 🙂"},
)
SEEDS = (
    *(json.dumps({"tasks": {"job": task}}) for task in _TASKS),
    "\ufeff%YAML 1.2\r\n---\r\ndefaults: &d\r\n  timeout: 5m # why\r\ntasks:\r\n  a:\r\n    <<: *d\r\n    shell: b\r\n",
    "tasks:\n  a:\n    shell: |+\n      one\n        two\n\n    description: >-\n      folded\n      text\n...\n",
    "tasks:\n  ? a\n  : shell: [!!str 1, 'it''s', \"\\x41\\u00e9\\n\"]\n    env: {A: NO, B: 9:00}\n",
    "tasks: {a: {shell: b}}".encode("utf-16"),
)
_SECTIONS = [each for each in vars(keys).values() if isinstance(each, type) and issubclass(each, Section)]
WORDS = (
    *sorted({key for section in _SECTIONS for key in section.model_fields}),
    *("tasks", "defaults", "none", "any", "true", "openclaw", "issues", "1.1t", "1e-9", "nan", "~root", "/", "..", "="),
    *("<<", "&a ", "*a", "!", "? ", "- ", ": ", " #", "|2", ">", "---\n", "%TAG ", "\n  ", "\t", "\\U", "\\ud83d", "'"),
    *("a\n ", "a\n\n", "a \nb", "a\n\t", "\x85", "\u2028", "\ufeff", "\N{NO-BREAK SPACE}", "0o7", "1_0", "2030-01-01"),
)
ONCE_FAILED = ()


def check(data, world):
    reading = _read(data, world)
    assert reading.faults or len(reading.proposals) == len(reading.places)
    for fault in reading.sorted_faults():
        check_message(fault.message)
        assert fault.line is None or 1 <= fault.line <= len(data.decode("latin-1").splitlines()) + 1
    if reading.proposals and not reading.faults:
        definitions = {each.name: check_stored(each, world) for each in reading.proposals}
        again = _read(to_yaml(build_manifest(definitions)).encode(), world)
        assert [fault.message for fault in again.faults] == []
        assert [(each.name, each.text) for each in again.proposals] == [
            (each.name, each.text) for each in reading.proposals
        ]


def check_stored(proposal, world):
    """Gives its definition, which the store could read back and an edit would leave as it is."""
    definition = Definition.from_text(proposal.text)
    assert definition.to_text() == proposal.text
    assert propose.build_proposal(world.session, proposal.name, definition.to_json()).text == proposal.text
    return definition


def _read(data, world):
    (file := world.work / "remit.yaml").write_bytes(data)
    return propose.load_manifests(world.session, [file])
