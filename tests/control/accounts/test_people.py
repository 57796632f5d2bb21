from dataclasses import replace

import pytest

from remit.control import documents, lifecycle, secrets
from remit.control.accounts import people, tokens
from remit.control.approval.approve import GrantTerms, approve, make_offers, parse_rights
from remit.control.approval.review import build_reviews
from remit.control.authenticate import authenticate
from remit.control.queries import inspect
from remit.control.runs import run_actions, undo
from remit.control.tasks import propose
from remit.model.errors import BadInput, Forbidden, NotFound, Refused, Unauthenticated
from remit.model.grants.grant import Rights
from tests.support.cli import wait_for
from tests.support.model_server import ModelServer, call, finish
from tests.support.receivers import Hook
from tests.support.served import member


@pytest.fixture
def second(world):
    return member(world, hosts=["*.example.com", "files.example.org:8443"])


def grant(session, name="job", **keys):
    propose.add_task(session, name, ({} if "prompt" in keys else {"shell": "true"}) | keys)
    return approve(session, make_offers(session, [name], GrantTerms()), enable=True)[0]


def run(world, session, name="job"):
    fired, _ = run_actions.start(session, name)
    world.tick()
    return inspect.get_receipt(session, fired.id).run


def test_the_first_owner_is_an_admin_with_no_set_up(world):
    [first] = people.list_people(world.session)
    assert (first.name, first.is_admin) == ("owner", True)
    with pytest.raises(Refused, match="first owner"):
        people.disable(world.session, "owner")
    with pytest.raises(Refused, match="first owner"):
        people.change(world.session, "owner", admin=False)


def test_each_sees_only_their_own_even_an_admin(world, second):
    mine, theirs = world.approved(), grant(second)
    their_run = run(world, second)
    assert [each.task.id for each in inspect.list_tasks(second)] == [theirs.id]
    assert inspect.list_runs(world.session, None, 10) == []
    for session, other in ((world.session, theirs), (second, mine)):
        with pytest.raises(NotFound):
            lifecycle.pause(session, other.id)
    with pytest.raises(NotFound):
        inspect.get_receipt(world.session, their_run.id)


def test_a_member_works_in_their_folder_and_reads_nothing_of_the_accounts(world, second, monkeypatch):
    (tools := world.root / "user" / "bin").mkdir()
    (tools / "private").write_text("the account's own")
    monkeypatch.setenv("PATH", f"{tools}:/usr/bin:/bin")
    grant(second, shell=f"echo made > file; ! cat {tools}/private", permissions={"write": ["."]})
    assert ((ran := run(world, second)).status, ran.outcome.exit_code) == ("denied", 0)
    assert [(each.kind, each.allow) for each in ran.outcome.refusals] == [("read", None)]
    assert (world.root / "second" / "file").read_text() == "made\n"


def test_a_member_with_no_folder_can_still_run_a_command(world, second):
    people.change(world.session, "second", deny=Rights(write=(str(world.root / "second"),)))
    (world.work / "file").write_text("private")
    grant(bare := replace(second), shell=f"! cat {world.work}/file")
    assert ((ran := run(world, bare)).outcome.exit_code, len(ran.outcome.refusals)) == (0, 1)


@pytest.mark.parametrize(
    "permissions",
    [
        {"unconfined": True},
        {"network": "any"},
        {"network": ["example.com"]},
        {"network": ["*.com"]},
        {"network": ["files.example.org"]},
        {"network": ["files.example.org:22"]},
        {"network": ["127.0.0.1"]},
        {"listen": [0]},
        {"processes": True},
    ],
)
def test_a_member_cannot_grant_past_their_bounds(second, permissions):
    with pytest.raises(Forbidden, match="more than an admin has let you grant"):
        grant(second, permissions=permissions)
    [review] = build_reviews(second, make_offers(second, ["job"], GrantTerms()))
    assert "more than an admin" in review.warnings[0]
    assert inspect.get_task(second, "job").task.state == "draft"


def test_a_member_can_grant_within_their_hosts(second):
    hosts = ["a.example.com", "*.b.example.com", "*.example.com:443", "files.example.org:8443"]
    assert len(grant(second, permissions={"network": hosts}).grant.authority.permissions.network) == 4


def test_a_member_cannot_grant_or_start_an_mcp_server(world, second, model):
    world.configure(f'[servers.notes]\ncommand = ["touch", "{world.root}/started"]')
    with pytest.raises(Forbidden, match=r"notes\.read"):
        grant(second, prompt="Read.", model="scripted:any", permissions={"tools": ["notes.read"]})
    assert not (world.root / "started").exists()


@pytest.mark.parametrize("path", ["{work}", "{work}/missing", "..", "link", "~", "{root}/second-too"])
def test_paths_outside_are_refused_alike_whether_or_not_they_exist(world, second, path):
    (world.root / "second" / "link").symlink_to(world.work)
    (world.root / "second-too").mkdir()
    path = path.format(work=world.work, root=world.root)
    for keys in ({"workspace": path}, {"permissions": {"read": [path]}}, {"permissions": {"write": [path]}}):
        with pytest.raises(BadInput, match="outside the folders"):
            propose.add_task(second, "job", {"shell": "true"} | keys)
    with pytest.raises(BadInput, match="outside the folders"):
        parse_rights(second, Rights(read=(path,)), allow=True)


@pytest.mark.parametrize(
    "entry", ["own.sock", "{work}", "{work}/missing", "{work}/remit.yaml", "link", "@db/more", "/"]
)
def test_sockets_outside_are_refused_alike_whatever_is_there(world, second, entry):
    people.change(world.session, "second", allow=Rights(sockets=("@db", f"{world.root}/second/run")))
    (world.work / "remit.yaml").touch()
    (world.root / "second" / "link").symlink_to(world.work)
    entry, second = entry.format(work=world.work), replace(second)
    with pytest.raises(BadInput, match=f"{entry} is outside the sockets"):
        propose.add_task(second, "job", {"shell": "true", "permissions": {"sockets": [entry]}})
    with pytest.raises(BadInput, match=f"^{entry} is outside the sockets"):
        parse_rights(second, Rights(sockets=(entry,)), allow=True)


@pytest.mark.parametrize("taken", [Rights(sockets=("@db",)), Rights(listen=("8080",)), Rights(processes=True)])
def test_a_member_has_sockets_ports_and_processes_only_while_given_them(world, second, taken):
    given = Rights(sockets=("@db", str(world.work)), listen=("8080",), processes=True)
    people.change(world.session, "second", allow=given)
    permissions = {"sockets": ["@db", f"{world.work}/db.sock"], "listen": [8080], "processes": True}
    assert grant(replace(second), permissions=permissions).grant
    assert people.change(world.session, "second", deny=taken)[1] == 1
    with pytest.raises(Forbidden, match="more than an admin has let you grant"):
        approve(second, make_offers(second, ["job"], GrantTerms()), enable=False)


def test_a_member_grants_patterns_within_their_folders_and_is_given_none(world, second):
    assert grant(second, permissions={"write": ["report-*.csv"]}).grant
    with pytest.raises(BadInput, match="outside the folders"):
        grant(second, "wide", permissions={"write": [f"{world.root}/second*"]})
    with pytest.raises(BadInput, match="is a pattern"):
        people.change(world.session, "second", allow=Rights(write=(f"{world.work}/a-*",)))


def test_a_folder_to_read_is_not_one_to_write(world, second):
    people.change(world.session, "second", allow=Rights(read=(str(world.work),)))
    assert grant(replace(second), permissions={"read": [str(world.work)]})
    with pytest.raises(BadInput, match="to write to"):
        grant(replace(second), "other", permissions={"write": [str(world.work)]})


def test_the_home_folder_cannot_be_given(world):
    with pytest.raises(BadInput, match="home folder"):
        people.add(world.session, "second", allow=Rights(read=(str(world.root),)))


def test_narrower_bounds_revoke_the_grants_beyond_them(world, second):
    grant(second, "wide", permissions={"network": ["a.example.com"]})
    grant(second, "narrow")
    propose.add_task(second, "seen", {"shell": "true", "permissions": {"network": ["a.example.com"]}})
    under_review = make_offers(second, ["seen"], GrantTerms())
    assert people.change(world.session, "second", deny=Rights(network=("*.example.com",)))[1] == 1
    assert [inspect.get_task(second, name).task.state for name in ("wide", "narrow")] == ["draft", "enabled"]
    with pytest.raises(Forbidden):
        approve(second, under_review, enable=False)


def test_a_run_has_its_owners_secrets(world, second):
    secrets.put(world.session, "WORD", "the first owner's")
    grant(second, shell='test "$WORD" = "the second\'s"', permissions={"secrets": ["WORD"]})
    assert run(world, second).outcome.reason == "secret-missing"
    secrets.put(second, "WORD", "the second's")
    assert run(world, second).status == "succeeded"


def test_a_member_never_spends_the_key_in_the_servers_environment(world, second, monkeypatch):
    with ModelServer(finish("success", "Done.")) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url("anthropic"))
        monkeypatch.setenv("ANTHROPIC_API_KEY", "the-first-owners-key")
        grant(second, prompt="Look.", model="anthropic:claude-sonnet-5-5")
        assert secrets.list_secrets(second) == []
        assert run(world, second).outcome.reason == "secret-missing"
        secrets.put(second, "ANTHROPIC_API_KEY", "the-seconds-own-key")
        assert run(world, second).status == "succeeded"
    assert [request.key for request in server.requests] == ["the-seconds-own-key"]


def test_disabling_an_owner_stops_everything_of_theirs(world, second):
    grant(second, "slow", shell="sleep 600")
    grant(second, "waits", approval="required")
    grant(second, "often", schedule="every 1m")
    world.enabled("mine")
    fired = [run_actions.start(second, name)[0] for name in ("slow", "waits")]
    with world.serving():
        wait_for(lambda: inspect.get_receipt(second, fired[0].id).run.status == "running")
        people.disable(world.session, "SECOND")
        wait_for(lambda: inspect.get_receipt(second, fired[0].id).run.outcome)
    ended = [inspect.get_receipt(second, each.id).run for each in fired]
    assert [(each.status, each.outcome.reason) for each in ended] == [("denied", "owner-disabled")] * 2
    assert {(each.task.state, each.task.state_reason) for each in inspect.list_tasks(second)} == {
        ("needs_attention", "owner-disabled")
    }
    assert world.minute().started == 1
    with pytest.raises(Unauthenticated):
        lifecycle.resume(second, "often")

    people.enable(world.session, "second")
    assert world.minute().started == 1
    again = replace(second, actor=replace(second.actor, token_id=None))
    lifecycle.resume(again, "often")
    assert world.minute().succeeded == 2


@pytest.mark.parametrize("name", ["", "two words", "scheduler", "x" * 65, "-x", "OWNER"])
def test_a_name_must_be_plain_and_new(world, name):
    with pytest.raises((BadInput, Refused)):
        people.add(world.session, name)


def test_a_member_cannot_choose_where_a_channel_leads(world, second):
    with Hook() as ours, Hook() as theirs:
        world.configure('[channels.ops]\nwebhook = "${OPS}"')
        secrets.put(world.session, "OPS", ours.url)
        secrets.put(second, "OPS", theirs.url)
        grant(second, shell="false", notify="ops")
        run(world, second)
    assert (len(ours.requests), len(theirs.requests)) == (1, 0)


def test_artifact_patterns_and_hints_name_nothing_that_a_member_may_not_read(world, second):
    (world.work / "acquisition.txt").touch()
    (world.root / "second" / "out").symlink_to(world.work)
    grant(second, "linked", artifacts=["out/*"])
    grant(second, "rooted", workspace="/", artifacts=[f"{str(world.work)[1:]}/*"])
    for name in ("linked", "rooted"):
        assert "acquisition" not in repr(run(world, second, name))
    grant(second, "probe", shell=f"echo {world.work}/acquisition.txt; echo > {world.work}/new")
    receipt = documents.receipt(inspect.get_receipt(second, run(world, second, "probe").id))
    assert (receipt["status"], receipt["repair"]) == ("denied", None)


def test_undo_keeps_to_the_folders_that_a_member_has_today(world, second, model):
    model.play(call("write_file", path="new", content="x"), finish())
    grant(second, prompt="Write.", model="scripted:any", permissions={"write": ["."]})
    ran = run(world, second)
    people.change(world.session, "second", deny=Rights(write=(str(world.root / "second"),)))
    assert undo.undo_run(replace(second), ran.id).paths("leave") == [str(world.root / "second" / "new")]
    assert (world.root / "second" / "new").exists()


def test_an_admin_who_is_one_no_longer_keeps_no_way_back(world):
    people.add(world.session, "second", admin=True)
    text = tokens.create(world.session, "all", ["admin"], owner="second").text
    on_its_way = authenticate(world.store, world.home, text)
    kept = tokens.create(on_its_way, "spare", ["admin"], "never", "owner").text
    people.change(world.session, "second", admin=False)
    with pytest.raises(Forbidden):
        people.change(on_its_way, "second", admin=True)
    with pytest.raises(Unauthenticated):
        authenticate(world.store, world.home, kept)
