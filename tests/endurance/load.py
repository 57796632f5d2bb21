"""The tasks of a mixed load. Each attempt writes down, outside Remit, that it has begun and that it has ended."""

from tests.cluster.campaign import BEGIN, END, IN_POOL
from tests.support.model_server import call, finish

CHILDREN = {"parent": {"on-success": "success", "on-failure": "failure"}, "on-success": {"grandchild": "complete"}}
TOLD = ("parent", "hook")
"""Every run of these that starts is delivered."""

# They would outlast any campaign, and the second is in no process group that Remit has made.
_STRAGGLE = "sleep 3600 & setsid sleep 3600 & sleep 0.4"
_FAIL_ONCE = "[ $(grep -c $REMIT_RUN_ID begun) -gt 1 ] || { echo $REMIT_RUN_ID >> failed; exit 1; }"
_FAIL_BY_LOT = "case $REMIT_RUN_ID in *[0-4]) echo $REMIT_RUN_ID >> failed; exit 1; esac"
_ALONE = "flock -n $REMIT_TASK.lock sleep 0.5 || echo $REMIT_TASK >> over"
_READ_EVENT = 'echo "$REMIT_RUN_ID $(cat $REMIT_INPUT)" >> events'


def tasks(work, *, every, agent_every):
    """As a manifest has them. One has a slot each second, and the others one in `every` seconds."""
    confined, scheduled = {"permissions": {"write": [str(work)]}}, {"schedule": f"every {every}s"}
    usual = {"workspace": str(work), "pause_after": 1000}

    def task(middle="true", **keys):
        return {"shell": f"{BEGIN}; {middle}; {END}", "permissions": {"unconfined": True}, **usual, **keys}

    made = {
        "plain": task(schedule="every 1s"),
        "straggling": task(_STRAGGLE, **scheduled),
        "confined": task(_STRAGGLE, **scheduled, **confined),
        "retried": task(_FAIL_ONCE, **scheduled, retries=2, retry_delay="1s"),
        "idempotent": task(_ALONE, **scheduled, retries=2, retry_delay="1s", idempotent=True),
        "parent": task(f"sleep 0.1; {_FAIL_BY_LOT}", **scheduled),
        "hook": task(_READ_EVENT, webhook=True, concurrency=2, overlap="queue"),
        "by-hand": task("sleep 0.1", overlap="allow"),
    }
    made |= {f"pooled-{n}": task(IN_POOL, **scheduled, pool="pair") for n in range(3)}
    for parent, children in CHILDREN.items():
        for name, on in children.items():
            after = {"task": parent, "on": on} | ({"each": True} if on == "failure" else {})
            made[name] = task(after=after, overlap="queue", concurrency=2)
    for name in TOLD:
        made[name]["notify"] = {"to": ["receiver"], "when": "always"}
    if agent_every:
        agent = {"prompt": "Write it down.", "model": "scripted:any", "daily_cap": "none"}
        made["agent"] = {"schedule": f"every {agent_every}s", **agent, **usual, **confined}
    return made


def agents_step(request):
    return finish() if request.results else call("shell", command=f"{BEGIN}; {END}")


def edited(work, revision):
    keys = {"schedule": "every 1s", "workspace": str(work), "permissions": {"unconfined": True}}
    return {"shell": f"{BEGIN}; echo $REMIT_RUN_ID {revision} >> revisions; {END}", **keys}
