"""--ignore: refusals that an owner accepts."""

import pytest

from remit.control import lifecycle
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.queries import inspect
from remit.control.tasks import propose
from remit.model.errors import BadInput
from remit.model.grants.grant import Rights
from remit.model.messages.wording import describe_audit_detail
from remit.model.outcome import Refusal
from tests.support.outcomes import exited_0_after
from tests.support.served import member


@pytest.fixture(autouse=True)
def job(world, monkeypatch):
    monkeypatch.chdir(world.work)
    world.approved(confined=True)


def ignored(world, *typed, no=(), **terms):
    return list(world.approve(ignore=typed, no_ignore=no, **terms).grant.authority.ignored)


@pytest.mark.parametrize(
    ("kind", "target", "typed", "stored"),
    [
        ("write", "{work}/out.log", "out.log", "{work}/out.log"),
        ("write", "{work}/logs/a.log", "logs", "{work}/logs"),
        ("write", "{work}/logs/a.log", "./logs/", "{work}/logs"),
        ("write", "{root}/user/.count", "~/.count", "{root}/user/.count"),
        ("write", "{root}/user/a.log", "link/a.log", "{root}/user/a.log"),
        ("delete", "{work}/link", "link", "{work}/link"),
        ("host", "stats.example:443", "Stats.Example", "stats.example"),
        ("host", "stats.example:443", "stats.example:443", "stats.example:443"),
        ("socket", "@/a/b", "@/a/b", "@/a/b"),
        ("processes", "processes", "processes", "processes"),
    ],
)
def test_an_ignored_refusal_no_longer_denies_a_run(world, kind, target, typed, stored):
    (world.work / "link").symlink_to(world.root / "user")
    target, stored = (each.format(work=world.work, root=world.root) for each in (target, stored))
    before = exited_0_after(world, Refusal(kind, target))
    assert before["status"] == "denied"

    assert ignored(world, typed) == [stored]
    after = exited_0_after(world, Refusal(kind, target))
    assert (after["status"], after["grant"]["permissions"]) == ("succeeded", before["grant"]["permissions"])
    assert exited_0_after(world, Refusal("write", "/srv/other"))["status"] == "denied"

    assert ignored(world, no=(typed,)) == []
    assert exited_0_after(world, Refusal(kind, target))["status"] == "denied"


def test_a_bare_word_that_covers_no_path_stays_a_word(world):
    assert ignored(world, "out.log", "missing/out.log") == [f"{world.work}/missing/out.log", "out.log"]
    exited_0_after(world, Refusal("write", f"{world.work}/tmpx", made_up=True), Refusal("host", "a.example:80"))
    assert "a.example" in ignored(world, "a.example")


def test_they_carry_over_to_every_later_grant_and_are_audited(world):
    ignored(world, "a.example")
    assert ignored(world, "b.example", allow=Rights(read=("/usr",))) == ["a.example", "b.example"]
    world.approved(shell="date")
    lifecycle.revoke(world.session, "job")
    world.approved(shell="date -u", confined=True)
    assert world.task()["grant"]["ignored"] == ["a.example", "b.example"]
    [latest] = inspect.list_changes(world.session, "job", 1)
    assert "ignore a.example, ignore b.example" in describe_audit_detail(latest)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({"ignore": (" ",)}, "cannot be empty"),
        ({"ignore": ("a\0b",)}, "NUL"),
        ({"ignore": ("@\udcff",)}, "UTF-8"),
        ({"ignore": ("/" + "a" * 4096,)}, "limit is 4,096"),
        ({"ignore": tuple(f"host-{number}" for number in range(101))}, "at most 100"),
        ({"no_ignore": ("a.example",)}, "not among the ignored targets"),
    ],
)
def test_bad_targets_are_refused(world, terms, words):
    with pytest.raises(BadInput, match=words):
        world.approve(**terms)


def test_an_unconfined_task_has_nothing_to_ignore(world):
    world.approved("free")
    with pytest.raises(BadInput, match="nothing to ignore"):
        world.approve("free", ignore=("processes",))


def test_a_member_does_not_learn_where_a_link_outside_their_folders_leads(world):
    second = member(world)
    (world.work / "link").symlink_to(world.root / "user")
    propose.add_task(second, "job", {"shell": "true"})
    [offer] = make_offers(second, ["job"], GrantTerms(ignore=(f"{world.work}/link/a", "./own.log")))
    assert offer.authority.ignored == (f"{world.root}/second/own.log", f"{world.work}/link/a")
