"""What a coding agent's command prints reaches the transcript as it comes."""

import pytest

from remit.control import secrets
from remit.control.runs import run_actions
from remit.runfiles.transcript import COMMAND_STOPPED
from tests.engines.acp.conftest import entries
from tests.support.cli import wait_for

SECRET = "hunter2-0f1e2d3c4b5a"
NEW_PARTS = 'update("tool_call_update", toolCallId=call, _meta={"terminal_output_delta": {"data": text[n:n + 9]}})'
ALL_SO_FAR = 'end(call, text[:n + 9], "in_progress")'


@pytest.mark.parametrize("send", [NEW_PARTS, ALL_SO_FAR], ids=["new parts", "all so far"])
def test_output_is_masked_across_its_parts_and_kept_on_cancel(agent, world, send):
    secrets.put(world.session, "TOKEN", SECRET)
    script = f"""
        call, text = begin("execute", command="make"), "Using " + os.environ["TOKEN"] + "\\nBuilt it.\\n"
        update("tool_call_update", toolCallId=call, status="in_progress")
        for n in range(0, len(text), 9):
            {send}
        time.sleep(600)
    """
    agent.approved(script, permissions={"secrets": ["TOKEN"]})
    printed = "Using [secret hidden]\nBuilt it.\n"

    def read(kind):
        return "".join(each.text for each in entries(world, {"id": run.id}) if each.kind == kind)

    with world.serving():
        run = world.fire()
        wait_for(lambda: "Built" in read("tool_output"))
        assert printed.startswith(read("tool_output"))
        run_actions.cancel(world.session, run.id)
        wait_for(lambda: world.receipt(run.id)["finished_at"])
    assert read("tool_error") == f"{printed}\n{COMMAND_STOPPED}"


def test_a_command_that_is_given_only_as_a_title_shows_while_it_runs(agent, world):
    agent.approved("""
        update("tool_call", toolCallId="one", title="make all", kind="execute", status="in_progress")
        time.sleep(600)
    """)
    with world.serving():
        run = world.fire()
        wait_for(lambda: [each for each in entries(world, {"id": run.id}) if each.text == "make all"])
        assert not world.receipt(run.id)["finished_at"]
