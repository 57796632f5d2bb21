"""Tasks as people might write them. Every revision has a text of its own, by which an engine's request is known."""

from tests.simulation import channels
from tests.simulation.calendars import INTERVALS, PATTERNS, WAITS
from tests.simulation.machine import SECOND, instant

POOL, POOL_SIZE = "gpu", 1
_WORKSPACE = "/usr/share"
"""Nothing is executed, so it need only exist."""


def make_up(sim, dice, parents, text):
    has, pick = sim.chance_of_feature, dice.choice
    keys = {"timezone": sim.clock_change.zone, "workspace": _WORKSPACE, "timeout": "10s" if has("timeout") else "30m"}
    keys["permissions"] = {"network": [pick(("a.example", "b.example"))]}
    if has("agent"):
        keys |= {"prompt": text, "model": "local:any", "budget": {"run": 0.5, "day": pick((0.75, 1, 10))}}
    else:
        keys["shell"] = text
    if parents and has("after"):
        keys["after"] = {"task": pick(parents), "on": pick(("success", "failure", "complete"))}
        keys["after"] |= pick(({}, {}, {}, {"contains": "GO"}, {"delay": "3s"}))
        keys["after"] |= {"each": True} if keys["after"]["on"] == "failure" and pick((True, False)) else {}
    if "after" not in keys or dice.random() < 0.2:
        keys |= _schedule(sim, dice)
    if (
        keys.get("schedule") in (*INTERVALS, *PATTERNS)
        and sim.dice(f"next_run of {text}").random() < sim.theme.choosers
    ):
        keys["next_run"] = {"min": f"{WAITS[0]}s", "max": f"{WAITS[1]}s"}
    if has("webhook"):
        keys["webhook"] = True
    if has("retries"):
        keys |= {"retries": pick((1, 2)), "retry_delay": pick(("1s", "1s", "4s"))}
    if has("idempotent"):
        keys["idempotent"] = True
    if has("overlap"):
        keys |= pick(({"overlap": "queue"}, *({"overlap": each, "concurrency": 2} for each in ("queue", "allow"))))
    if has("pool"):
        keys["pool"] = POOL
    if has("daily_cap"):
        keys["daily_cap"] = pick((1, 2, 4))
    if has("approval"):
        keys["approval"] = "required"
    if "approval" in keys or "prompt" in keys:
        keys["approval_timeout"] = pick(("8s", "20s"))
    if has("grace") and "schedule" in keys:
        keys["grace"] = pick(("3s", "20s"))
    if has("notify"):
        to = dice.sample(channels.NAMES, pick((1, 1, 2)))
        keys["notify"] = {"to": to, "when": pick(("always", "always", "report", "failure"))}
    if has("pause_after"):
        keys["pause_after"] = 1
    if has("watchdog"):
        keys["expect_success_within"] = "1m"
    return keys


def _schedule(sim, dice):
    if sim.chance_of_feature("interval"):
        return {"schedule": dice.choice(list(INTERVALS))}
    if sim.chance_of_feature("pattern"):
        return {"schedule": dice.choice(list(PATTERNS))}
    if sim.chance_of_feature("once"):
        soon = instant(sim.machine.wall + dice.choice((3, 12, 100)) * SECOND)
        return {"schedule": f"once at {soon:%Y-%m-%dT%H:%M:%SZ}"}
    return {}
