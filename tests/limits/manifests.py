"""Manifests, their tasks, and what else a person types."""

import json

from remit.control import halt, secrets
from remit.control.runs import run_actions
from remit.control.tasks import propose
from remit.manifest.errors import raise_faults
from remit.manifest.yaml_parser import parse_document
from remit.model.limits import KIB, MIB
from tests.limits.limit import Limit

SMALLEST = "tasks: {job: {shell: a}}\n"


def applied(text_of):
    def attempt(world, amount):
        world.apply_text(text_of(amount))

    return attempt


def task(keys_of):
    return applied(lambda amount: json.dumps({"tasks": {"job": {"shell": "a"} | keys_of(amount)}}, ensure_ascii=False))


def parsed(text_of):
    """For a shape that no sound manifest has."""

    def attempt(_, amount):
        parse_document(text_of(amount).encode(), "remit.yaml")

    return attempt


def padded(size):
    return (SMALLEST + f"#{'x' * 78}\n" * (size // 80 + 1))[:size]


def definition_of(kib):
    return {"shell": ["a", *["x " * 8190] * (kib // 16 - 1), "x" * (kib % 16 + 15) * KIB]}


def expanded(mib):
    return f"defaults: {{shell: {'x' * (64 * KIB - 512)}}}\ntasks:\n" + "".join(f"  t{n}:\n" for n in range(mib * 16))


def files(world, count):
    (world.work / "0.yaml").write_text(SMALLEST)
    for number in range(1, count):
        (world.work / f"{number}.json").write_text("{}")
    raise_faults(propose.load_manifests(world.session, [world.work]).sorted_faults())


def run_key(world, length):
    world.approved()
    run_actions.start(world.session, "job", key="k" * length)


def secret(world, size):
    secrets.put(world.session, "KEY", "k" * size)


def halt_reason(world, length):
    halt.halt(world.session, "é" * length)


def names(count):
    return [f"V{number}" for number in range(count)]


def shape(name, size, text_of, seconds=30):
    return Limit(f"manifest shape: {name}", size, None, applied(text_of), seconds)


LIMITS = (
    Limit("manifest bytes", 8 * MIB, "limit of 8 MiB", applied(padded), 30),
    Limit("manifest levels", 16, "more than 16 deep", parsed(lambda n: "[" * n + "]" * n)),
    Limit("manifest values", 1_000_000, "1,000,000 values", parsed(lambda n: "- ab\n" * (n - 1)), 90, 384),
    shape("too many values", 1_000_001, lambda n: "- ab\n" * n, 5),
    shape("too many values, as JSON", 1_000_001, lambda n: json.dumps(["🙂", *["ab"] * n]), 5),
    Limit("manifest MiB, filled in", 64, "over 64 MiB", applied(expanded), 60, 512),
    Limit("manifest files", 20_000, "over 20,000", files, 30),
    Limit("task KiB", 1024, "limit of 1 MiB", task(definition_of), 10),
    Limit("task name", 64, "64", applied(lambda n: SMALLEST.replace("job", "n" * n))),
    Limit("task description", 2_000, "limit is 2,000", task(lambda n: {"description": "🙂" * n})),
    Limit("task prompt", 100_000, "100,000", task(lambda n: {"shell": None, "model": "ollama:q", "prompt": "🙂" * n})),
    Limit("task script", 100_000, "100,000 bytes", task(lambda n: {"shell": "é" * (n // 2) + "x" * (n % 2)})),
    Limit("task argument", 100_000, "100,000", task(lambda n: {"shell": ["a", "x" * n]})),
    Limit("task variable", 100_000, "100,000", task(lambda n: {"env": {"A": "x" * n}})),
    Limit("task list", 256, "limit is 256", task(lambda n: {"permissions": {"network": names(n)}})),
    Limit("task env", 256, "limit is 256", task(lambda n: {"env": dict.fromkeys(names(n), "1")})),
    Limit("task schedule", 500, "at most 500", task(lambda n: {"schedule": "0 0 * *".ljust(n - 1) + "*"})),
    Limit("task days of timeout", 3650, "3650d", task(lambda n: {"timeout": f"{n}d"})),
    Limit("task retries", 25, "25", task(lambda n: {"retries": n})),
    Limit("task concurrency", 100, "100", task(lambda n: {"overlap": "allow", "concurrency": n})),
    Limit("task label", 32, "32", task(lambda n: {"runs_on": "l" * n})),
    Limit("key of a run", 200, "200", run_key),
    Limit("secret bytes", 64 * KIB, "64 KiB", secret),
    Limit("reason for a halt", 2_000, "2,000", halt_reason),
    shape("dashes", 500_000, lambda n: "-" * n + " #\N{NO-BREAK SPACE}", 5),
    shape("one word", 2 * MIB, lambda n: "tasks: {job: {shell: " + "x" * n + "}}", 10),
    shape("one key", 500_000, lambda n: "tasks:\n  job:\n    ? " + "x" * n + "\n    : 1", 5),
    shape("unknown keys", 20_000, lambda n: "tasks:\n  job:\n" + "".join(f"    {k}: 1\n" for k in names(n)), 10),
    shape("open brackets", 8 * MIB, lambda n: "[" * n, 5),
    shape("aliases of aliases", 14, lambda n: _nested_aliases(n), 5),
    shape("one faulty task, many times", 3_000, lambda n: _shared_faults(n), 10),
)


def _nested_aliases(levels):
    lists = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(levels))
    keys = ("shell", "env", "permissions", "after", "notify", "retries", "webhook", "unknown")
    return f"a0: &a0 x\n{lists}tasks:\n  job:\n" + "".join(f"    {key}: *a{levels}\n" for key in keys)


def _shared_faults(count):
    keys = "".join(f"    {name}: 1\n" for name in names(count))
    return f"tasks:\n  job: &job\n{keys}" + "".join(f"  t{number}: *job\n" for number in range(count))
