"""A task's `setup` has hosts and secrets of its own, which the work lacks, and what it writes is not the work's."""

from textwrap import indent

import pytest

from remit.control import secrets
from remit.control.accounts import people
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.carried_rights import export_definitions
from remit.control.approval.review import build_reviews
from remit.control.learning.manifests import write_to_manifest
from remit.control.queries import inspect
from remit.control.runs import undo
from remit.model.errors import BadInput, Forbidden
from remit.model.grants.grant import Rights
from tests.repository.checkouts import become_member
from tests.runner.receipts import refused, repaired, succeeded, write
from tests.support.learning import learn
from tests.support.model_server import call, finish
from tests.support.package_index import TOKEN, PackageIndex
from tests.support.web import Website


@pytest.fixture
def index(world):
    secrets.put(world.session, "INDEX_TOKEN", TOKEN)
    with PackageIndex() as server:
        yield server


def review(world):
    return next(build_reviews(world.session, make_offers(world.session, ["job"], GrantTerms())))


def test_the_setup_and_the_work_each_have_only_their_own_hosts_and_secrets(confined, index):
    secrets.put(confined.session, "WORK_TOKEN", "work-81b7c3d9")
    with Website() as site:
        work_host = f"127.0.0.1:{site.port}"
        look = (
            'echo "${INDEX_TOKEN:+index}${WORK_TOKEN:+work}"; '
            f"for host in {index.host} {work_host}; do curl -s $host/x || printf no; echo; done"
        )
        linger = "setsid sh -c 'while :; do echo $INDEX_TOKEN >> $TMPDIR/alive; sleep 0.01; done' &"
        receipt = confined.ran(
            setup={
                "shell": f"{look}; {linger} until test -s $TMPDIR/alive; do :; done",
                "network": [index.host],
                "secrets": ["INDEX_TOKEN"],
            },
            shell=f"{look}; head -n 1 $TMPDIR/alive; rm $TMPDIR/alive; sleep 0.1; test ! -e $TMPDIR/alive",
            verify='test -z "${INDEX_TOKEN-}"',
            permissions={"network": [work_host], "secrets": ["WORK_TOKEN"]},
        )
    assert confined.output(receipt) == "index\nhello\nno\n" + "work\nno\nhello\n[secret hidden]\n"
    assert (receipt["status"], refused(receipt)) == ("succeeded", [("setup-host", work_host), ("host", index.host)])
    [warning] = receipt["warnings"]
    assert warning.startswith("Its setup left the secret INDEX_TOKEN in ") and "/tmp/alive, which" in warning


def test_a_refused_setup_stops_the_work_and_its_repair_gives_the_work_nothing(world, index):
    keys = {"setup": f"curl -s {index.host}/x || :", "shell": "touch out/worked", "permissions": {"write": ["out"]}}
    receipt = world.ran(**keys)
    assert f"Its setup exited with status 0, but was not allowed to reach {index.host}, so" in receipt["message"]
    assert not (world.work / "out/worked").exists()
    succeeded(repaired(world, receipt, "--allow-setup-host", index.host))

    granted = world.approved(confined=True, retries=1, **keys).grant.authority.permissions
    assert (granted.network, granted.setup_network) == ((), (index.host,))
    exported = export_definitions(world.session, [inspect.get_task(world.session, "job").task])["job"].to_json()
    assert exported["setup"] == {"shell": keys["setup"], "network": [index.host]}
    world.apply(job=exported)
    assert world.task()["definition"] == exported and world.task()["grant"]
    assert review(world).allowed["setup network"] == [f"{index.host}, only while its setup runs"]


def test_a_failed_setup_is_retried_and_nothing_runs_after_it(world):
    world.enabled(
        setup="echo broken; exit 3", precheck="touch checked", shell="touch worked", retries=1, schedule="every 1h"
    )
    world.set_clock("2030-01-07T09:00:00")
    world.tick()
    world.minute()
    [run] = world.runs()
    assert (run["reason"], run["summary"], len(run["attempts"])) == ("setup-failed", "broken", 2)
    assert run["message"].startswith("Its setup exited with status 3.")
    assert [path.name for path in world.work.iterdir()] == ["remit.yaml"]


def test_undo_and_the_diff_cover_only_what_the_agent_did(world, model):
    write(world.work / "deps/stale", "old")
    model.play(call("shell", command="cat deps/lib > report; echo more >> deps/lib"), finish())
    receipt = world.ran(
        setup="rm deps/stale; echo installed | tee deps/lib deps/other",
        prompt="Report.",
        model="scripted:any",
        permissions={"write": ["."]},
    )
    assert [(each["kind"], each["path"].rpartition("work/")[2]) for each in receipt["changes"]] == [
        ("changed", "deps/lib"),
        ("added", "report"),
    ]
    assert "rm deps/stale" in model.requests[0].text
    undo.undo_run(world.session, receipt["id"])
    assert {path.name: path.read_text() for path in world.work.glob("deps/*")} == dict.fromkeys(
        ("lib", "other"), "installed\n"
    )


def test_the_setups_script_is_pinned_but_not_what_it_installs(world):
    script = 'mkdir -p .venv/bin; echo "echo $REMIT_RUN_ID" > .venv/bin/tool; chmod +x .venv/bin/tool\n'
    write(world.work / "install.sh", script)
    keys = {"setup": "sh install.sh", "shell": ".venv/bin/tool; PATH=.venv/bin:$PATH; tool", "pin": True}
    for _ in range(2):  # the second approval finds the tool there
        task = world.approved(confined=True, permissions={"write": [".venv"]}, **keys)
        assert [script.path for script in task.grant.authority.scripts] == [str(world.work / "install.sh")]
        assert succeeded(receipt := world.run()).split() == [receipt["id"]] * 2
    write(world.work / "install.sh", script + "touch .venv/changed\n")
    assert (world.run()["reason"], (world.work / ".venv/changed").exists()) == ("script-changed", False)


def test_a_member_gives_a_setup_only_the_hosts_in_their_bounds(world):
    admin = become_member(world, write=[world.work], network=["a.example"])
    with pytest.raises(Forbidden, match=r"reaching b\.example in its setup"):
        world.approved(confined=True, setup={"shell": "true", "network": ["a.example", "b.example"]})
    world.approve(deny=Rights(setup_network=("b.example",)))
    people.change(admin, "mia", deny=Rights(network=("a.example",)))
    assert world.task()["grant"] is None


def test_learning_proposes_the_setups_hosts_for_the_setup_alone(world, index):
    script = f"cd .\n\ncurl -s {index.host}/x\n"
    world.apply_text(f"tasks:\n  job:\n    setup: |\n{indent(script, ' ' * 6)}    shell: 'true'\n")
    learned = learn(world, save=True)[1].permissions
    assert (learned.network, learned.setup_network) == ((), (index.host,))
    assert world.task()["definition"]["setup"]["network"] == [index.host]
    write_to_manifest(world.session, "job")
    written = f'    setup:\n      shell: |\n{indent(script, " " * 8)}      network: ["{index.host}"]\n    shell:'
    assert written in (world.work / "remit.yaml").read_text()


def test_what_could_not_hold_is_refused_and_what_is_risky_is_pointed_out(world):
    for keys, problem in (
        ({"setup": {"network": ["a.example"]}}, "needs `shell`"),
        ({"setup": {"shell": "true", "write": ["."]}}, "setup.write"),
        ({"setup": {"shell": "true", "secrets": ["A_KEY"]}, "env": {"A_KEY": "b"}}, "setup.secrets"),
        ({"setup": {"shell": "true", "network": "a.example"}, "permissions": {"unconfined": True}}, "would not hold"),
        ({"permissions": {"setup_network": ["a.example"]}}, "permissions.setup_network"),
    ):
        with pytest.raises(BadInput, match=problem):
            world.apply(job={"shell": "true"} | keys)
    world.apply(job={"shell": "true"})
    with pytest.raises(BadInput, match="no `setup`"):
        world.approve(allow=Rights(setup_network=("a.example",)))

    setup = {"shell": "true", "network": "any", "secrets": ["UNSET"]}
    world.apply(job={"prompt": "Go.", "model": "ollama:any", "setup": setup, "permissions": {"write": ["."]}})
    warnings = " ".join(review(world).warnings)
    assert all(words in warnings for words in ("send there UNSET", "its next setup installs from", "secret set UNSET"))
