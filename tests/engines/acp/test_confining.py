"""What an agent can reach, and what comes of reaching further."""

import json
import socket
from urllib.parse import urlsplit

import psutil
import pytest

from remit.control.runs import run_actions
from tests.engines.acp.conftest import KEY, entries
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
        run_actions.cancel(world.session, "job")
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
    assert home == str(world.root / "user")


def test_a_file_tool_that_never_asks_is_denied_and_the_repair_works(confined, agent):
    place = confined.outside / "new"
    run = agent.ran(f"""
        call = begin("edit", "{place}")
        os.system("echo written > {place}")
        end(call), finish()
    """)
    assert (run["status"], run["refusals"], place.exists()) == ("denied", [{"kind": "write", "target": str(place)}], 0)
    assert confined.state()[0] == "needs_attention"
    confined.repair(run)
    assert (confined.run()["status"], place.read_text()) == ("succeeded", "written\n")


@pytest.mark.parametrize(
    ("script", "repair"),
    [
        ('permit(begin("read", "../user"))', "--allow-read"),
        ('call = begin("fetch", url="SITE"); os.system("curl -s SITE"); end(call)', "--allow-host 127.0.0.1:"),
        (
            'call = begin("fetch", url="SITE"); os.system("curl -s --noproxy x SITE"); end(call)',
            "--allow-host localhost:",
        ),
    ],
)
def test_a_refused_read_or_fetch_is_listed_and_even_a_failure_does_not_stop_the_task(agent, world, script, repair):
    script = script.replace("SITE", agent.server.url().replace("127.0.0.1", "localhost"))
    run = agent.ran(f"{script}; finish('Went on.', 'failure')", schedule="@yearly", enable=True)
    assert (run["reason"], run["summary"], world.state()) == ("agent-failed", "Went on.", ("enabled", None))
    assert repair in run["repair"]


def test_a_scheduled_run_lists_a_read_that_its_command_names(agent, world):
    for name in ("named", "probed"):
        (world.root / name).touch()
    agent.approved('os.system("cat ../probed"), shell("cat ../named"), finish()', schedule="every 1m", enable=True)
    world.minute()
    [run] = world.runs()
    assert (run["status"], run["refusals"]) == ("succeeded", [{"kind": "read", "target": str(world.root / "named")}])


def test_a_refused_deletion_denies_the_run(agent, world):
    (world.work / "old").write_text("kept")
    script = 'call = begin("delete", "old"); os.system("rm old"); end(call); finish()'
    run = agent.ran(script, permissions={"write": ["."]})
    assert (run["status"], (world.work / "old").exists()) == ("denied", True)
    assert "--allow-delete" in run["repair"]


def test_a_command_that_writes_where_it_may_only_read_denies_the_run_once_it_has_finished(confined, agent):
    run = agent.ran('shell("touch new"), finish("Went on.")')
    assert (run["status"], run["summary"]) == ("denied", "Went on.")
    assert run["refusals"] == [{"kind": "write", "target": str(confined.work / "new")}]
    confined.repair(run)
    assert (confined.run()["status"], (confined.work / "new").exists()) == ("succeeded", True)


def test_any_other_refused_command_is_listed_and_leaves_a_success_standing(confined, agent):
    file, new, settings = confined.outside / "file", confined.outside / "new", confined.root / "user" / ".bashrc"
    settings.touch()
    run = agent.ran(f"""
        shell("touch {new}"), shell("cat ~/.bashrc"), shell("pgrep cron")
        os.system("cat {file}"), end(begin("read", "{file}", command="cat {file}")), finish()
    """)
    assert run["status"] == "succeeded"
    assert [(each["kind"], each["target"]) for each in run["refusals"]] == [
        ("write", str(new)),
        ("read", str(settings)),
        ("processes", "processes"),
        ("read", str(file)),
    ]


def test_what_it_looks_for_by_itself_is_not_listed_but_what_its_precheck_was_refused_is(confined, agent):
    for name in (".bashrc", ".profile", "AGENTS.md"):
        (confined.root / "user" / name).touch()
    run = agent.ran(
        'os.system("cat ~/.bashrc ~/AGENTS.md >&2; pgrep cron >&2"), end(begin("read", "remit.yaml")), finish()',
        env={"AT_START": f'os.system("cat {confined.outside}/file >&2; pgrep cron >&2")'},
        precheck="cat ~/.profile || true",
    )
    assert run["refusals"] == [{"kind": "read", "target": str(confined.root / "user" / ".profile")}]


def test_its_settings_are_never_written_through_a_link(agent, world):
    (own := world.root / "user" / ".mine").mkdir()
    (own / "settings.json").write_text("the owner's")
    agent.configure("""files = {".mine/settings.json" = '["{{model}}", {{folders}}]'}""")
    script = 'finish(open(os.path.expanduser("~/.mine/settings.json")).read())'
    model, folders = json.loads(agent.ran(script, permissions={"write": [str(own)]})["summary"])
    assert (model, folders[-1], (own / "settings.json").read_text()) == ("small", str(own), "the owner's")


LISTEN = """
    import socket
    def tried():
        try:
            own = socket.create_server(("127.0.0.1", 0))
        except OSError as error:
            return error.errno
        held.append(own)
        socket.create_connection(own.getsockname()).sendall(b"heard")
        return own.accept()[0].recv(5).decode()
    held = []
    results = [tried(), tried()]
    print(json.dumps([each.getsockname()[1] for each in held]), file=open("ports", "w"), flush=True)
    while not os.path.exists("tried"):
        time.sleep(0.02)
    finish(results)
"""


@pytest.mark.parametrize("listens", [True, False])
def test_only_one_that_listens_gets_a_port_of_the_machines(confined, agent, sandbox_name, listens):
    agent.configure(f"listens = {json.dumps(listens)}")
    agent.approved(LISTEN, permissions={"write": ["."]})
    with confined.serving():
        confined.fire()
        ports = waiting_at(confined, "ports")
        listening = {each.laddr.port for each in psutil.net_connections("tcp") if each.status == "LISTEN"}
        (confined.work / "tried").touch()
        wait_for(lambda: confined.outcomes() == ["succeeded"])
    # With namespaces, its ports are on a loopback of its own.
    expected = ["heard", "heard"] if sandbox_name == "bubblewrap" else ["heard" if listens else 13, 13]
    assert json.loads(confined.runs()[0]["summary"]) == expected
    assert len(listening.intersection(ports)) == (sandbox_name == "landlock" and listens)


def test_secrets_are_masked_however_they_are_split(agent, world):
    (world.work / "leak").write_text(KEY)
    run = agent.ran('say(*open("leak").read()), shell("cat leak"), sys.exit(open("leak").read())')
    recorded = "".join(each.text for each in entries(world, run))
    assert (recorded.count("[secret hidden]"), KEY in f"{run}{recorded}") == (3, False)
