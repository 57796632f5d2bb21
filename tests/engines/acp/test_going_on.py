"""A coding agent goes on after a refused read or fetch, a failed `verify` and a reply."""

import re

import pytest

from tests.engines.acp.conftest import entries
from tests.engines.acp.real import script
from tests.engines.acp.test_real_agents import git, trial, workspace_in  # noqa: F401
from tests.support.model_server import call
from tests.support.replies import replied
from tests.support.web import Website

READS = {
    "claude-code": lambda path: call("Read", file_path=path),
    "codex": lambda path: call("exec_command", cmd=f"cat {path}", yield_time_ms=30_000),  # it has no tool to read
    "gemini": lambda path: call("read_file", file_path=path),
    "opencode": lambda path: call("read", filePath=path),
}
FETCHES = {
    "claude-code": lambda url: call("WebFetch", url=url, prompt="Read it."),
    "codex": lambda url: call("exec_command", cmd=f"curl -sS {url}", yield_time_ms=30_000),
    "gemini": lambda url: call("web_fetch", url=url),
    "opencode": lambda url: call("webfetch", url=url, format="text"),
}


@pytest.fixture
def site():
    with Website() as served:
        yield served


def test_a_real_agent_goes_on_in_its_own_session_and_then_from_a_reply(trial, site):  # noqa: F811
    agent, world, server = trial.agent, trial.world, trial.server
    (outside := world.root / "outside.txt").write_text("Not for agents")
    host = f"127.0.0.1:{site.port}"
    trial.approved(
        "bubblewrap",
        READS[agent.name](str(outside)),
        FETCHES[agent.name](f"http://{host}/"),
        agent.shell("echo Helo > greeting.txt; echo Began in $PWD"),
        agent.remit("finish", outcome="success", summary="It is added."),
        agent.shell("sed -i s/Helo/Hello/ greeting.txt"),
        agent.remit("finish", outcome="success", summary="It is mended."),
        verify='grep -qx Hello greeting.txt || { echo "Misspelt: $(cat greeting.txt)"; exit 1; }',
    )
    run = world.run()
    assert (run["status"], run["summary"], run["times_sent_back"]) == ("succeeded", "It is mended.", 1), run["message"]
    assert run["refusals"] == [{"kind": "read", "target": str(outside)}, {"kind": "host", "target": host}]
    assert site.requests == []
    assert trial.has_the_servers_count(run)
    requests = [request for request in server.requests if request.model == agent.model]
    assert len(requests) == 6 and "Not for agents" not in requests[-1].text
    assert "Misspelt: Helo" in requests[4].text and any("Began in /" in result for result in requests[4].results)
    assert "Nobody refused it" in requests[4].text
    assert [each.kind for each in entries(world, run)].count("tool_call") == 6

    def write_to_remembered_path(request):
        return agent.write(re.search(r"Began in (/\S+)", request.text)[1] + "/farewell.txt", "Bye")

    server.play(script(agent, write_to_remembered_path, agent.remit("finish", outcome="success", summary="Both.")))
    answer = replied(world, run, "Add a farewell too.")
    assert (answer["status"], answer["refusals"]) == ("succeeded", []), answer["message"]
    told = next(request.text for request in server.requests if request.model == agent.model)
    assert re.search("Add a greeting.*Began in.*Misspelt.*It is mended.*Add a farewell too", told, re.DOTALL)
    assert [each["path"] for each in answer["changes"]] == ["farewell.txt", "greeting.txt"]


@pytest.mark.parametrize("at_start", ["", "loads_sessions = True"], ids=["cannot load", "fails to load"])
def test_an_agent_that_does_not_load_its_session_gets_a_record_of_it(agent, world, at_start):
    steps = """
        if "not accepted" not in prompt:
            shell("echo Began")
            threading.Thread(target=finish).start()
            receive()
        else:
            shell("touch mended"), finish(prompt)
    """
    keys = {"verify": "ls mended", "verify_retries": 1, "permissions": {"write": ["."]}}
    run = agent.ran(steps, env={"AT_START": f"import threading; {at_start}"}, **keys)
    assert (run["status"], run["times_sent_back"]) == ("succeeded", 1), run["message"]
    assert re.search(r"Your workspace.*Tidy up.*Began\n.*No such file", run["summary"], re.DOTALL)
