import shutil
from dataclasses import replace

import pytest

from remit.control.queries import inspect
from remit.control.tasks import propose
from remit.model.access.actor import Actor, Scope
from remit.model.errors import BadInput, Forbidden, Refused


def names(world):
    return inspect.list_task_names(world.session)


def changes(plan):
    return [(each["name"], each["change"]) for each in plan]


def test_folders_apply_in_order_and_chains_cross_files(cli, write):
    write("ops/b.YML", parent={})
    write("ops/a.json", child={"after": "parent"})
    write("ops/deep/c.yaml", deep={})
    write("ops/.github/ci.yaml", hidden={})
    write("ops/notes.txt", text={})
    write("ops/package.json", '{"name": "shop"}')
    write("one.yaml", one={})
    assert [each["name"] for each in cli("apply ops one.yaml ops/a.json --json")] == ["child", "parent", "deep", "one"]
    assert "Passed over, for having no `tasks`: ops/package.json" in cli("apply ops")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tasks:\n\n  job: {shell: date}", "ops/b.yaml:3: job: this name is also at ops/a.yaml:3"),
        ("task:\n  other: {shell: date}", "Did you mean 'tasks'"),
        ("other: {shell: date}", "ops/b.yaml:1: other: unknown key"),
        ("tasks: [", "ops/b.yaml:1"),
    ],
)
def test_a_fault_in_one_file_applies_none(world, cli, write, text, words):
    write("ops/a.yaml", job={})
    write("ops/b.yaml", text)
    with pytest.raises(BadInput, match=words):
        cli("apply ops")
    assert names(world) == []


def test_a_dry_run_shows_the_plan_and_changes_nothing(world, cli, write):
    write("ops/a.yaml", job={"shell": "echo old"}, same={}, old={})
    cli("apply ops")
    world.approve("job", enable=True)
    write("ops/a.yaml", job={"shell": "echo new"}, same={}, new={})
    before = cli("list --json"), cli("audit --json")
    shown = cli("apply ops --dry-run --prune")
    for words in ("-shell: echo old", "+shell: echo new", "1 created, 1 changed, 1 stopped, 1 unchanged, 1 pruned"):
        assert words in shown
    assert "but kept: old (a.yaml)" in cli("apply ops --dry-run")
    planned = cli("apply ops --dry-run --prune --json")
    assert planned[0]["drift"]["kind"] == "file-edited"
    assert (cli("list --json"), cli("audit --json")) == before
    done = cli("apply ops --prune --yes --json")
    assert [each | {"id": None} for each in done] == [each | {"id": None} for each in planned]
    assert names(world) == ["job", "new", "same"]


def test_prune_takes_only_what_came_from_there(world, cli, write):
    write("ops/a.yaml", kept={}, removed={}, moved={})
    gone, emptied = write("ops/sub/gone.yaml", gone={}), write("ops/emptied.yaml", emptied={})
    hidden = write("ops/.private/a.yaml", hidden={})
    write("ops-two/a.yaml", neighbour={})
    cli("apply ops-two/../ops ops-two ops/.private/a.yaml")
    propose.add_task(world.session, "added", {"shell": "true"})
    propose.duplicate_task(world.session, "removed", "copy", None)
    write("ops/a.yaml", kept={})
    write("ops/b.yaml", moved={})
    shutil.rmtree(gone.parent)
    hidden.unlink()
    emptied.write_text("")
    (world.work / "link").symlink_to("ops")
    plan = changes(cli("apply link --prune --yes --json"))
    assert plan == [("kept", "unchanged"), ("moved", "unchanged"), ("gone", "pruned"), ("removed", "pruned")]
    assert names(world) == ["added", "copy", "emptied", "hidden", "kept", "moved", "neighbour"]


def test_pruning_a_file_leaves_its_neighbours(world, cli, write):
    write("ops/a.yaml", a={})
    other = write("ops/b.yaml", b={})
    cli("apply ops")
    other.unlink()
    write("ops/a.yaml", "tasks: {}")
    assert changes(cli("apply ops/a.yaml --prune --yes --json")) == [("a", "pruned")]


@pytest.mark.parametrize("path", ["ops", "opps", "ops/a.yaml"])
def test_an_empty_or_mistyped_place_prunes_nothing(world, cli, write, path):
    manifest = write("ops/a.yaml", job={})
    cli("apply ops")
    manifest.unlink()
    with pytest.raises(BadInput):
        cli(f"apply {path} --prune --yes")
    assert names(world) == ["job"]


def test_pruning_needs_a_yes_the_scope_and_the_plan_that_was_shown(world, cli, write):
    write("a.yaml", one={}, two={})
    cli("apply a.yaml")
    manifest = write("a.yaml", new={})
    with pytest.raises(Refused, match="--yes"):
        cli("apply a.yaml --prune")
    reading = propose.load_manifests(world.session, [manifest])
    agreed = propose.plan_apply(world.session, reading, prune=True).pruned
    writer = replace(world.session, actor=Actor("writer", "owner", frozenset({Scope.WRITE})))
    with pytest.raises(Forbidden, match=r"schedule\.cancel"):
        propose.apply_manifests(writer, reading, prune=agreed)
    with pytest.raises(Refused, match="have changed"):
        propose.apply_manifests(world.session, reading, prune=agreed[:1])
    assert names(world) == ["one", "two"]


def test_pruning_and_chains(world, cli, write):
    write("a.yaml", a={}, b={"after": "a"})
    write("other.yaml", outside={"after": "a"})
    cli("apply a.yaml other.yaml")
    for name in ("b", "outside"):
        world.approve(name, enable=True)
    write("a.yaml", b={"after": "a"})
    with pytest.raises(BadInput, match="would be pruned"):
        cli("apply a.yaml --prune --yes")
    write("a.yaml")
    assert "outside runs after a task that is pruned" in cli("apply a.yaml --prune --yes")
    assert world.state("outside") == ("needs_attention", "parent-deleted")
    assert world.notices() == ["attention"]
