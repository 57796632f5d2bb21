"""One of each thing that a route can name."""

from remit.control import deliveries, inbox
from remit.control.model_tools import dispatch
from tests.support.receivers import Hook


def furnish(world):
    """Their ids, under the names that paths have for them."""
    with Hook(status=410) as gone:
        world.configure(f'[channels.ops]\nwebhook = "{gone.url}"')
        script = 'echo x > "$REMIT_ARTIFACTS/report.txt"; false'
        world.enable_all(
            job={"shell": script, "schedule": "every 1h", "webhook": True, "notify": "ops"},
            child={"after": {"task": "job", "on": "failure"}},
        )
        run = world.run()
    notice = inbox.list_notices(world.session, 1)[0]
    model, task = (
        dispatch.make_model_session(world.session, "mcp"),
        {"schedule_id": run["task_id"], "expected_revision": 1},
    )
    dispatch.call_tool(model, "schedule_pause", task, can_ask=False)
    update = dispatch.call_tool(model, "schedule_update", task | {"schedule": "every 2h"}, can_ask=False)
    return {
        "task": run["task_id"],
        "run": run["id"],
        "notice": notice.id,
        "delivery": deliveries.list_deliveries(world.session, 1)[0].id,
        "proposal": update.proposal_id,
    }
