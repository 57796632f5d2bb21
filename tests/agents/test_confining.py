"""What an agent can reach, and what comes of reaching further."""

import json
import socket
from urllib.parse import urlsplit

import pytest

from remit.control import runs
from tests.agents.conftest import KEY, entries
from tests.support.cli import processes_of, wait_for


def waiting_at(world, name):
    return json.loads(wait_for(lambda: (path := world.work / name).exists() and path.read_text()))


def test_its_services_are_its_own_and_a_cancel_leaves_nothing(confined, agent):
    world, provider = confined, agent.server.url()
    agent.approved(
        f"""
        think()
        subprocess.Popen(["sleep", "600"], start_new_session=True)
        try:
            around = post("{provider}/chat/completions", {{}})
        except OSError as error:
            around = str(error)
        print(json.dumps([os.environ["MODEL_URL"], server["url"], around]), file=open("seen", "w"), flush=True)
        time.sleep(600)
        """,
        permissions={"write": ["."]},
    )
    with world.serving():
        run = world.fire()
        *services, around = waiting_at(world, "seen")
        for url in services:
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection(("127.0.0.1", urlsplit(url).port))
        runs.cancel(world.session, "job")
        wait_for(lambda: world.outcomes() == ["requested"])
        assert not processes_of(run.id)
    [receipt] = world.runs()
    assert "Permission denied" in around
    assert receipt["refusals"] == [{"kind": "host", "target": urlsplit(provider).netloc}]
    assert (receipt["usage"]["input_tokens"], len(agent.server.requests)) == (100, 1)


@pytest.mark.parametrize("permissions", [{"network": "any"}, {"unconfined": True}])
def test_with_an_open_network_its_services_want_their_keys(agent, world, permissions):
    script = """
        keyless = [post(url, {})[0] for url in (os.environ["MODEL_URL"] + "/chat/completions", server["url"])]
        finish([think()[0], keyless, os.environ["HOME"], os.environ["no_proxy"]])
    """
    run = agent.ran(script, permissions=permissions, env={"no_proxy": "example.com"})
    status, keyless, home, direct = json.loads(run["summary"])
    assert (status, keyless, direct) == (200, [401, 401], "example.com,127.0.0.1")
    assert home.startswith(str(world.home.root))


def test_a_file_tool_that_never_asks_is_denied_and_the_repair_works(confined, agent):
    place = confined.outside / "new"
    run = agent.ran(f"""
        call = begin("edit", "{place}")
        os.system("echo written > {place}")
        end(call), finish()
    """)
    assert (run["status"], run["refusals"], place.exists()) == ("denied", [{"kind": "write", "target": str(place)}], 0)
    assert confined.state()[0] == "needs_attention"
    if run["sandbox"] == "landlock":
        confined.repair(run)
        assert (confined.run()["status"], place.read_text()) == ("succeeded", "written\n")


@pytest.mark.parametrize(
    ("script", "repair"),
    [
        ('permit(begin("read", "../user"))', "--allow-read"),
        ('call = begin("delete", "old"); os.system("rm old"); end(call)', "--allow-delete"),
        ('call = begin("fetch", url="SITE"); post("SITE", {}); end(call)', "--allow-host localhost:"),
    ],
)
def test_any_other_tool_of_its_own_that_is_refused_denies_the_run(agent, world, script, repair):
    (world.work / "old").write_text("kept")
    script = script.replace("SITE", agent.server.url().replace("127.0.0.1", "localhost"))
    run = agent.ran(f"{script}; finish()", permissions={"write": ["."]})
    assert (run["status"], (world.work / "old").exists()) == ("denied", True)
    assert repair in run["repair"]


def test_a_refused_command_is_listed_and_the_agent_may_go_on(agent, world):
    run = agent.ran('shell("touch new"), end(begin("read", "/nowhere", command="cat /nowhere")), finish()')
    assert (run["status"], run["refusals"]) == ("succeeded", [{"kind": "write", "target": str(world.work / "new")}])


def test_its_settings_are_never_written_through_a_link(agent, world):
    (own := world.root / "user" / ".mine").mkdir()
    (own / "settings.json").write_text("the owner's")
    agent.configure("""files = {".mine/settings.json" = '["{{model}}", {{folders}}]'}""")
    script = 'finish(open(os.path.expanduser("~/.mine/settings.json")).read())'
    model, folders = json.loads(agent.ran(script, permissions={"write": [str(own)]})["summary"])
    assert (model, folders[-1], (own / "settings.json").read_text()) == ("small", str(own), "the owner's")


LISTEN = """
    import socket
    def tried(address):
        try:
            return socket.create_server(address)
        except OSError as error:
            return error.errno
    results = [tried(address) for address in (("0.0.0.0", 0), ("127.0.0.1", 1), ("127.0.0.1", 0), ("127.0.0.1", 0))]
    if not isinstance(own := results[2], int):
        socket.create_connection(own.getsockname()).sendall(b"heard")
        results[2] = own.accept()[0].recv(5).decode()
    try:
        socket.socket().listen()
    except OSError as error:
        finish([*results, error.errno])
"""


def test_one_that_listens_gets_one_loopback_port(confined, agent):
    agent.configure("listens = true")
    assert json.loads(agent.ran(LISTEN)["summary"]) == [13, 98, "heard", 13, 13]


def test_no_other_may_listen(agent):
    assert json.loads(agent.ran(LISTEN)["summary"]) == [13] * 5


def test_secrets_are_masked_however_they_are_split(agent, world):
    (world.work / "leak").write_text(KEY)
    run = agent.ran('say(*open("leak").read()), shell("cat leak"), sys.exit(open("leak").read())')
    recorded = "".join(each.text for each in entries(world, run))
    assert (recorded.count("[secret hidden]"), KEY in f"{run}{recorded}") == (3, False)
