"""Agent tasks from the manifest to the receipt, through the real command."""

import re
import shlex

import pytest

from tests.support.cli import processes_of, wait_for
from tests.support.model_server import APIS, Hang, HttpError, ModelServer, call, finish, reply

KEY = "dummy-0f1e2d3c4b5a69788796a5b4c3d2e1f0"
TASK = {"prompt": "Read the notes.", "model": "scripted:small"}


@pytest.fixture
def server(remit):
    with ModelServer() as server:
        remit.configure(server.provider(key_variable="SCRIPTED_KEY"))
        remit.env["SCRIPTED_KEY"] = KEY
        yield server


def files_with_key(remit):
    return [path for path in remit.home.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize("api", APIS)
def test_an_agent_works_recovers_from_an_error_and_reports_without_its_key_showing(remit, server, api):
    remit.configure(server.provider(api=api, key_variable="SCRIPTED_KEY", price=(1, 2)))
    (remit.work / ".env").write_text(f"COLOUR=blue\nKEY={KEY}\n")
    server.play(
        reply("Let me look.", call("read_file", path="missing.txt"), call("read_file", path=".env")),
        reply(
            call("shell", command="cat /proc/*/environ 2>/dev/null; env"),
            call("write_file", path="$REMIT_ARTIFACTS/report.md", content="Blue.\n"),
        ),
        finish("success", f"It is blue, and the key is {KEY}."),
    )
    remit.approved(**TASK)
    done = remit("run", "job")
    [receipt] = remit.runs()

    assert (receipt["status"], receipt["summary"]) == ("succeeded", "It is blue, and the key is [secret hidden].")
    assert receipt["usage"] == {"input_tokens": 300, "output_tokens": 30, "cost": pytest.approx(0.00036)}
    assert [artifact["name"] for artifact in receipt["artifacts"]] == ["report.md"]
    assert all(words in done.stdout for words in ("Read the notes.", "Let me look.", "No such file", "COLOUR=blue"))
    assert not re.search(r"(?i)warning:|pydantic", done.stderr)

    first, _, last = server.requests
    assert (first.api, first.key) == (api, KEY)
    assert first.tools == [
        "read_file",
        "write_file",
        "edit_file",
        "list_files",
        "search",
        "shell",
        "fetch",
        "ask",
        "finish",
    ]
    assert f"Your workspace is {remit.work}." in first.text
    assert "REMIT_TASK=job" in last.results[2]
    assert "[secret hidden]" not in last.results[2], "the key was in the sandbox's environment"
    assert KEY not in last.text + done.stdout + done.stderr
    assert files_with_key(remit) == []


def test_a_refused_write_stops_the_task_until_the_printed_repair_is_made(remit, server):
    logs = remit.root / "shop logs"
    logs.mkdir()
    (logs / "today").write_text("Sold out.\n")
    edit = call("edit_file", path=str(logs / "today"), old_text="Sold out", new_text="In stock")
    server.play(reply(finish(), edit, call("write_file", path="$REMIT_ARTIFACTS/after", content="")))
    remit.approved(**TASK, schedule="@yearly", enable=True)

    denied = remit.run()
    assert (denied["status"], denied["reason"], denied["artifacts"]) == ("denied", "permission", [])
    assert [(each["kind"], each["target"]) for each in denied["refusals"]] == [("write", str(logs / "today"))]
    assert len(server.requests) == 1
    assert remit.json("show", "job")["state"] == "needs_attention"

    assert denied["repair"] in denied["message"]
    remit(*shlex.split(denied["repair"])[1:], "--yes")
    assert remit.json("resume", "job")["state"] == "enabled"
    server.play(edit, finish("nothing_to_report", "As ever."))
    assert remit.run()["status"] == "succeeded"
    assert server.requests[0].results == [], "the conversation is a fresh one"
    assert (logs / "today").read_text() == "In stock.\n"


def test_the_receipt_names_a_tool_that_was_not_granted(world, model):
    model.play(call("shell", command="true"))
    receipt = world.ran(**TASK, permissions={"tools": ["read_file"]})
    assert (receipt["status"], receipt["refusals"][0]["target"]) == ("denied", "shell")
    assert receipt["repair"] == "remit approve job --allow-tool shell"


def test_an_expired_key_that_the_provider_echoes_is_a_typed_failure_and_is_kept_nowhere(remit, server):
    server.play(HttpError(401, f"The key {KEY} has expired."))
    remit.approved(**TASK)
    receipt = remit.run()
    assert (receipt["status"], receipt["reason"]) == ("failed", "model")
    assert "has expired" in receipt["message"]
    assert files_with_key(remit) == []


@pytest.mark.parametrize("busy", ["model", "tool"])
def test_a_cancel_interrupts_the_agent_and_keeps_its_usage(remit, server, busy):
    hang = Hang()
    server.play(call("shell", command="sleep 600 & touch started" + ("; wait" if busy == "tool" else "")), hang)
    remit.approved(**TASK, permissions={"write": ["."]})
    running = remit.start("run", "job")
    wait_for(hang.reached.is_set if busy == "model" else (remit.work / "started").exists)
    [run] = remit.runs()
    remit("cancel", run["id"], "--yes")
    assert running.wait(60) == 1

    receipt = remit.json("receipt", run["id"])
    assert (receipt["status"], receipt["reason"]) == ("cancelled", "requested")
    assert receipt["usage"] == {"input_tokens": 100, "output_tokens": 10, "cost": None}
    assert processes_of(run["id"]) == []
