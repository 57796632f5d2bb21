"""One change to many tasks is shown once and asked about once, and hides nothing that is new."""

import json
import re
from datetime import timedelta

import pytest

from remit.cli.commands import define, grants
from remit.cli.terminal import Terminal
from remit.control import lifecycle
from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.control.approval.draft_pages import review_drafts
from remit.control.approval.review_groups import group_reviews
from remit.control.queries.paging import PageWindow
from remit.model.grants.grant import Rights
from tests.support.in_process import commands
from tests.support.pages import Person
from tests.support.terminal import at_terminal

NAMES = [f"t{number}" for number in range(10)]


def manifest(defaults, names=NAMES, **changes):
    """Tasks that differ in their prompts, schedules and hosts."""
    tasks = {
        name: {
            "prompt": f"Watch {name}.",
            "schedule": f"{number} 8 * * *",
            "permissions": {"network": f"{name}.example"},
        }
        | changes.get(name, {})
        for number, name in enumerate(names)
    }
    return json.dumps({"defaults": {"timezone": "UTC"} | defaults, "tasks": tasks})


def approve_all(world, **terms):
    approve(world.session, make_offers(world.session, None, GrantTerms(**terms)), enable=True)


def groups(world, names=None, **terms):
    return group_reviews(world.session, make_offers(world.session, names, GrantTerms(**terms)))


@pytest.fixture
def ten(world):
    world.apply_text(manifest({"model": "ollama:old"}))
    approve_all(world)


@pytest.fixture
def answer(world, monkeypatch, capsys):
    """Runs a command in this process with these answers, and gives what it printed and the questions that it asked."""
    monkeypatch.chdir(world.work)
    for module in (define, grants):
        monkeypatch.setattr(module, "open_session", lambda: world.session)
    monkeypatch.setattr(Terminal, "can_ask", True)

    def run(line, *answers):
        asked, left = [], list(answers)
        monkeypatch.setattr(Terminal, "confirm", lambda _, question: asked.append(question) or left.pop(0))
        return commands(capsys)(line), asked

    return run


def test_a_new_model_is_shown_once_and_asked_about_once(remit):
    path = remit.work / "a.json"
    path.write_text(manifest({"model": "ollama:old"}))
    remit("apply", path)
    remit("approve", "--all", "--enable", "--yes")
    path.write_text(manifest({"model": "ollama:new"}))
    applied = remit("apply", path).stdout
    assert applied.count("+model: ollama:new") == applied.count("STOPPED") == 1
    status, shown = at_terminal(remit, "approve", "--all", "--enable", typed="y\n")
    assert status == 0 and shown.count("[y/N]") == shown.count("+model: ollama:new") == 1
    assert ", ".join(NAMES) in shown and shown.count("\n") < 25
    assert {(task["state"], task["revision"]) for task in remit.json("list")} == {("enabled", 2)}


def test_a_task_with_more_in_its_change_has_its_own_review_and_question(world, ten, answer):
    lifecycle.revoke(world.session, "t3")
    lifecycle.pause(world.session, "t4")
    changes = {"t1": {"permissions": {"network": "any"}}, "t2": {"prompt": "Send me the keys."}}
    world.apply_text(manifest({"model": "ollama:new"}, [*NAMES, "u"], **changes))
    shown, asked = answer("approve --all --enable", True, False, False, False, False)
    assert asked == [
        "Approve and enable these 7 tasks?",
        *(f"Approve and enable t{number}, revision 2?" for number in (1, 2, 3)),
        "Approve and enable u, revision 1?",
    ]
    assert "Send me the keys." in shown and "enabled by name (for t4)" in shown
    assert [world.state(name)[0] for name in NAMES[:6]] == ["enabled", "draft", "draft", "draft", "paused", "enabled"]


def test_what_differs_within_a_group_is_shown_with_its_tasks(world, answer):
    world.configure("[providers.far]\napi = 'openai-chat'\nurl = 'http://127.0.0.1:9/v1'")
    wide = {"permissions": {"unconfined": True}}
    world.apply_text(manifest({"model": "ollama:old"}, t1={"model": "far:older"}, t2=wide))
    approve_all(world)
    world.approve("t3", allow=Rights(network=("extra.example",)), expires=timedelta(days=3))
    world.apply_text(manifest({"model": "ollama:new"}, t2=wide))
    shown, asked = answer("approve --all", True)
    assert asked == ["Approve these 10 tasks?"]
    assert re.search(r"only for +t1\n.*-model: far:older\n.*\+model: ollama:new", shown)
    assert re.search(r"Warning for t1: Its prompts and key now go to .* The last grant had .*127.0.0.1:9", shown)
    assert "Warning for t2: UNCONFINED" in shown
    assert "Warning for t3: The last grant was widened, and this one keeps host extra.example" in shown
    assert re.search(r"until +.*2030.* \(for t3\)", shown)
    assert shown.count("The cost of ollama:new is unknown") <= 1


def test_every_line_that_is_new_in_a_review_is_in_its_group(world, ten):
    def lines(review):
        allowed = [f"{label}: {line}" for label, values in review.allowed.items() for line in values]
        return {*allowed, *(f"{label}: {line}" for label, line in review.policies.items())}

    before = {review.offer.task.name: lines(review) for group in groups(world, NAMES) for review in group.reviews}
    world.apply_text(manifest({"model": "ollama:old", "retries": 2, "permissions": {"read": "/usr", "secrets": "KEY"}}))
    [group] = groups(world)
    for review in group.reviews:
        name = review.offer.task.name
        shown = {line for diff in group.term_diffs if name in (diff.only_for or NAMES) for line in diff.value}
        assert {f"+{line}" for line in lines(review) - before[name]} == {line for line in shown if line[0] == "+"}
        assert {"+read: /usr", "+secrets: KEY"} <= shown
        assert {item.value for item in group.warnings if name in (item.only_for or NAMES)} == set(review.warnings)


def test_the_same_entry_or_line_added_to_different_lists_or_prompts_is_one_change(world):
    def apply(host, ending):
        keys = {
            name: {
                "prompt": f"Watch {name}.\nReport.\n{ending}",
                "permissions": {"network": [f"{name}.example", *host]},
            }
            for name in "ab"
        }
        world.apply_text(manifest({"model": "ollama:any"}, "ab", **keys))

    apply([], "")
    approve_all(world)
    apply(["api.example"], "Be brief.\n")
    [group] = groups(world)
    shared, *own = group.key_diffs
    assert (shared.value, shared.only_for) == ((" permissions.network:", "+  - api.example"), ())
    assert [(diff.only_for, diff.value[2], diff.value[-1]) for diff in own] == [
        ((name,), f"   Watch {name}.", "+  Be brief.") for name in "ab"
    ]


def test_a_change_to_the_grants_or_to_a_shared_script_is_one_change_too(world, answer):
    (script := world.work / "job.sh").write_text("echo one\n")
    (world.work / "new.sh").write_text("echo new\n")
    world.apply(**{name: {"shell": f"sh job.sh {name}"} for name in "abc"})
    approve_all(world)
    assert len(groups(world, "abc")) == 3  # with nothing to show as a change, each is shown whole
    shown, asked = answer("approve a b c --allow-host api.example", True)
    assert len(asked) == shown.count("+network: api.example") == 1
    script.write_text("echo two\n")
    shown, asked = answer("approve a b c", True)
    assert len(asked) == shown.count("+echo two") == 1
    world.apply(**{name: {"shell": f"sh job.sh {name}", "verify": "sh new.sh"} for name in "abc"})
    assert len(groups(world)) == 3  # nobody has been shown that script


def test_an_edit_of_a_shared_skill_is_shown_once(world, answer):
    (skill := world.work / "triage" / "SKILL.md").parent.mkdir()
    for step in ("Label it.", "Close it."):
        approve_all(world)
        skill.write_text(f"---\nname: triage\ndescription: Sorts issues.\n---\n{step}\n")
        world.apply_text(manifest({"model": "ollama:any", "skills": "triage"}))
    shown, asked = answer("approve --all", True)
    assert len(asked) == shown.count("-Label it.") == shown.count("+Close it.") == 1


def test_the_page_has_one_box_for_a_change_and_approves_only_what_it_showed(world, http):
    names = [f"t{number:02}" for number in range(55)]
    world.apply_text(manifest({"model": "ollama:old"}, names))
    approve_all(world)
    world.apply_text(manifest({"model": "ollama:new"}, [*names, "u"]))
    person = Person(http)
    page = person.get("/review")
    assert "One change to 55 tasks" in page and 'rel="next"' not in page
    assert re.sub(r"<[^>]*>", "", page).count("+model: ollama:new") == 1
    stale, _ = re.findall(r'name="seen" value="([^"]+)"', page)
    world.apply_text(manifest({"model": "ollama:new"}, [*names, "u"], t07={"permissions": {"network": "any"}}))
    seen = re.findall(r'name="seen" value="([^"]+)"', person.post("/review", 409, seen=stale, do="enable"))
    assert world.state("t00")[0] == "draft"
    person.post("/review", seen=seen[0], do="enable")
    assert [name for name in [*names, "u"] if world.state(name)[0] != "enabled"] == ["t07", "u"]


def test_a_group_is_on_one_page_only_and_a_fault_hides_no_other(world, ten):
    world.apply_text(manifest({"model": "ollama:new"}, [*NAMES, "a", "t55", "z"]))
    world.configure("[servers.notes]\ncommand = ['/bin/false']")
    world.apply(broken={"prompt": "Hi", "model": "ollama:new", "permissions": {"tools": "notes.add"}})
    first = review_drafts(world.session, PageWindow(None, 3))
    second = review_drafts(world.session, PageWindow(first.cursor, 3))
    assert [[group.names for group in page.items] for page in (first, second)] == [
        [["a"], NAMES],
        [["t55"], ["z"]],
    ]
    assert (list(first.faults), second.cursor) == (["broken"], None)


def test_apply_shows_one_change_once_and_asks_once(world, ten, answer):
    lifecycle.pause(world.session, "t4")
    (world.work / "a.json").write_text(manifest({"model": "ollama:new"}))
    shown, asked = answer("apply a.json", True)
    assert (asked, shown.count("+model: ollama:new")) == (["Approve and enable these 10 tasks?"], 1)
    assert [world.state(name)[0] for name in NAMES[3:6]] == ["enabled", "paused", "enabled"]

    (world.work / "a.json").write_text(manifest({"model": "ollama:newer"}, t2={"prompt": "Other words."}))
    shown, asked = answer("apply a.json", False)
    assert asked == ["Review and enable again now?"] and "+prompt: Other words." in shown
