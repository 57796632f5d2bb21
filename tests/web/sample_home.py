"""A home with something on every page."""

from contextlib import contextmanager

from remit.control import inbox, lifecycle, secrets
from remit.control.accounts import people, tokens
from remit.control.model_tools import dispatch
from remit.control.tasks import propose
from tests.support.cli import wait_for
from tests.support.model_server import ModelServer, call, finish, reply
from tests.support.receivers import Hook

REPORT = """\
**Three new issues** since yesterday.

| Issue | Label |
|---|---|
| Checkout times out on large baskets | bug |
| Add a dark theme to receipts | feature |

The first looks urgent: it began with the last release. See [the log](https://shop.example/log)."""


@contextmanager
def furnish(world):
    """Gives each page's name and path, while a scheduler runs."""
    (world.work / "issues.md").write_text("# Issues\n")
    (reports := world.root / "reports").mkdir()
    steps = (
        reply("I will note what is new.", call("write_file", path="issues.md", content="# Issues\n\n- Checkout\n")),
        call("read_file", path="missing.md"),
        finish("success", REPORT),
    )
    with ModelServer(*steps) as model, Hook() as hook:
        world.configure(model.provider("scripted", price=(300, 1500)) + f'[channels.ops]\nwebhook = "{hook.url}"')
        secrets.put(world.session, "GITHUB_TOKEN", "not a real one")
        tokens.create(world.session, "ci", ["schedule.read", "run.start"])
        people.add(world.session, "support")
        agent = {"prompt": "Read the new issues, and label each.", "model": "scripted:any", "notify": "ops"}
        world.enable_all(
            health={"schedule": "every 5m", "shell": "test ! -e down && echo 200 OK", "description": "Is the shop up?"},
            diagnose={"after": {"task": "health", "on": "failure"}, "shell": "echo RESTART: the pool is exhausted"},
            page={"after": {"task": "health", "on": "failure"}},
            restart={"after": {"task": "diagnose", "matches": "^RESTART"}, "approval": "required"},
            triage=agent | {"schedule": "weekdays at 6:00", "permissions": {"write": ["."]}},
            backup={"schedule": "daily at 2:30", "shell": 'echo Copying…; echo 1 > "$REMIT_ARTIFACTS/sums"; sleep 600'},
            report={"schedule": "tue at 9:00", "shell": f"echo sales > {reports}/week.csv", "permissions": {}},
            deploy={"webhook": True, "shell": 'echo done | tee "$REMIT_ARTIFACTS/deploy.log"'},
        )
        world.start_clock()
        ran = {name: world.run(name) for name in ("triage", "report", "deploy")}
        for minutes in (5, 20):
            world.advance(minutes=minutes)
            world.fire_due()
        inbox.dismiss(
            world.session, [each.id for each in inbox.list_notices(world.session, 50) if each.kind == "missed"]
        )
        with world.serving():
            for is_down in (*[False] * 9, True):
                wait_for(lambda: world.runs("health")[-1]["finished_at"])
                if is_down:
                    (world.work / "down").touch()
                world.advance(minutes=5)
                wait_for(lambda: world.task("health")["next_run_at"] > world.store.clock().isoformat())
            wait_for(lambda: "approval" in world.notices())
            lifecycle.pause(world.session, "page")
            world.approved("digest", confined=True, schedule="fri at 17:00", shell="git log --since=1.week")
            keys = {
                "schedule": "fri at 16:00",
                "shell": "git fetch && git log",
                "permissions": {"network": "github.com"},
            }
            propose.revise_task(world.session, "digest", keys, 1)
            change = {"schedule_id": world.task("triage")["id"], "expected_revision": 1, "schedule": "weekdays at 7:00"}
            proposed = dispatch.call_tool(
                dispatch.make_model_session(world.session, "MCP"), "schedule_update", change, can_ask=False
            )
            live = world.fire("backup")
            wait_for(lambda: world.output({"id": live.id}))
            task = {
                name: f"/tasks/{world.task(name)['id']}" for name in ("health", "triage", "report", "digest", "deploy")
            }
            yield {
                "overview": "/",
                "workers": "/workers",
                "new": "/new?template=fix",
                "edit": f"{task['triage']}/edit",
                "review": f"{task['digest']}/review",
                "review-many": "/review",
                "repair": f"{task['report']}/review?repair={ran['report']['id']}",
                "task": task["health"],
                "task-agent": task["triage"],
                "task-draft": task["digest"],
                "task-refused": task["report"],
                "task-history": f"{task['digest']}/history",
                "revision": f"{task['digest']}/revisions/2",
                "webhook": f"{task['deploy']}/webhook",
                "delete": f"{task['health']}/delete",
                "revoke": f"{task['health']}/revoke",
                "runs": "/runs",
                "timeline": "/timeline",
                "run-live": f"/runs/{live.id}",
                "run-agent": f"/runs/{ran['triage']['id']}",
                "run-denied": f"/runs/{ran['report']['id']}",
                "run-artifact": f"/runs/{ran['deploy']['id']}",
                "run-waiting": f"/runs/{world.runs('restart')[-1]['id']}",
                "undo": f"/runs/{ran['triage']['id']}/undo",
                "inbox": "/inbox",
                "proposal": f"/proposals/{proposed.proposal_id}",
                "spend": "/spend",
                "audit": "/audit",
                "settings": "/settings",
                "person": "/settings/people/support",
                "delete-secret": "/settings/secrets/GITHUB_TOKEN/delete",
                "missing-task": "/tasks/nothing",
                "missing-page": "/nothing",
            }
