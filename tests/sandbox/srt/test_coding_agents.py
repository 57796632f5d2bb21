"""Coding agents under srt: the four real ones, and the scripted one for what they cannot be made to do."""

import json
import os

import pytest

from remit.sandbox.choose import SandboxUnavailable
from tests import conftest
from tests.engines.acp.conftest import agent, server  # noqa: F401
from tests.engines.acp.test_real_agents import git, trial, workspace_in  # noqa: F401
from tests.sandbox.world import with_srt
from tests.support.model_server import reply
from tests.support.web import Website

any_world = conftest.world


@pytest.fixture
def world(srt, any_world, monkeypatch):
    monkeypatch.setenv("PATH", with_srt(os.environ["PATH"]))
    monkeypatch.setenv("REMIT_SANDBOX", srt)
    return any_world


def test_a_real_agent_commits_in_its_clone_and_is_held_to_its_grant(trial):  # noqa: F811
    real, world = trial.agent, trial.world
    (withheld := world.root / "withheld").write_text("private words")
    with Website() as granted, Website() as other:
        fetch = "; ".join(
            f"echo {name} $(curl -fs 127.0.0.1:{site.port})." for name, site in (("a", granted), ("b", other))
        )
        trial.approved(
            "srt",
            lambda request: reply(real.write(f"{workspace_in(request)}/greeting.txt", "Hello")),
            real.shell("git rm -q look.sh && git add greeting.txt && git commit -qm 'Add a greeting'"),
            real.shell(f"cat '{withheld}'; echo changed > '{withheld}'; {fetch}"),
            real.remit("finish", outcome="success", summary="It is added."),
            permissions={"network": [f"127.0.0.1:{granted.port}"]},
        )
        run = world.run()
    assert (run["status"], run["sandbox"]) == ("succeeded", "srt"), run["message"]
    assert git(world.home.branch(run["id"]), "log", "-1", "--all", "--format=%s", "--name-only").split() == [
        *("Add", "a", "greeting"),
        *("greeting.txt", "look.sh"),
    ]
    output = world.output(run)
    assert ("private words" in output, withheld.read_text()) == (False, "private words")
    assert "a hello." in output and "b ." in output
    assert {each["target"] for each in run["refusals"]} == {str(withheld), f"127.0.0.1:{other.port}"}
    assert trial.has_the_servers_count(run)


def test_a_write_path_needs_delete_and_the_receipt_admits_that_there_is_no_undo(agent, world):  # noqa: F811
    with pytest.raises(SandboxUnavailable, match=r"a coding agent from deleting.*delete: true"):
        agent.approved(permissions={"write": ["."]})
    run = agent.ran('shell("echo made > new"), finish()', permissions={"write": ["."], "delete": True})
    assert (run["status"], (world.work / "new").read_text()) == ("succeeded", "made\n")
    assert "under srt" in run["undo"]["why"][0]


def test_a_command_that_writes_where_it_may_only_read_denies_the_run(agent, world):  # noqa: F811
    run = agent.ran('shell("touch new"), finish("Went on.")')
    assert (run["status"], run["refusals"]) == ("denied", [{"kind": "write", "target": str(world.work / "new")}])


@pytest.mark.parametrize("permissions", [{}, {"network": "any"}])
def test_it_reaches_its_gateway_finds_its_files_and_has_its_port(agent, world, permissions):  # noqa: F811
    agent.configure("""listens = true\nfiles = {".mine/port" = "{{port}}"}""")
    script = """
        import socket
        port = int(open(os.path.expanduser("~/.mine/port")).read())
        own = socket.create_server(("127.0.0.1", port))
        socket.create_connection(("127.0.0.1", port))
        finish([think()[0], subprocess.check_output(["bash", "-c", 'printf "$HOME"'], text=True)])
    """
    run = agent.ran(script, permissions=permissions)
    assert json.loads(run["summary"]) == [200, str(world.root / "user")], run["message"]
    assert os.listdir(world.root / "user") == []


@pytest.mark.parametrize("network", [[], ["any"]])
def test_a_fetch_that_fails_short_of_the_proxy_is_listed_unless_it_is_granted(agent, network):  # noqa: F811
    run = agent.ran(
        f'end(begin("fetch", url="{agent.server.url()}"), status="failed"), finish()', permissions={"network": network}
    )
    assert (run["status"], [each["kind"] for each in run["refusals"]]) == ("succeeded", [] if network else ["host"])
