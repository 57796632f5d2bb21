"""The formats that are JSON. Each reads every input, since people pick the wrong one."""

import json
import re
from pathlib import Path

from remit import importers
from tests.fuzz.importing import SAMPLES, check_import

KINDS = ("openclaw", "openclaw-scheduler", "agentcli")
_OPENCLAW, _SCHEDULER, _AGENTCLI = (json.loads((SAMPLES / f"{kind}.json").read_bytes()) for kind in KINDS)
_HEARTBEAT = {"every": "30m", "model": "ollama:q", "activeHours": {"start": "08:00", "end": "24:00", "timezone": "UTC"}}
_TURN = {
    "id": "turn",
    "prompt": "Look.",
    "target": {"session_target": "isolated"},
    "model_policy": {"provider": "ollama", "model": "q"},
    "schedule": {"cron": "0 9 * * *", "tz": "UTC"},
    "approval": {"policy": "manual", "timeout_s": 60},
    "contract": {"sandbox": "strict", "allowed_paths": ["."], "network": "none", "max_cost_usd": 1},
    "delivery": {"mode": "announce", "channel": "slack", "to": "C1"},
}
SEEDS = tuple(
    json.dumps(each)
    for each in (
        *({"jobs": [job]} for job in _OPENCLAW["jobs"]),
        {"agents": {"defaults": {"heartbeat": _HEARTBEAT}, "list": [{"id": "a", "heartbeat": {"every": "1h"}}]}},
        *(_SCHEDULER[:2], _SCHEDULER[2:], _AGENTCLI),
        {"version": "0.2", "workflows": [{"id": "w", "tasks": [_TURN]}]},
    )
)
_SOURCE = "".join(path.read_text() for path in Path(importers.__file__).parent.glob("*.py"))
WORDS = (
    *sorted(set(re.findall(r'"([a-z][\w-]{1,30})"', _SOURCE))),  # every key and word that the importers know
    *("* * * * * *", "0 0 31 2 *", "9999-12-31T23:59:59Z", "regex:(", "contains:", "25:00", "Mars/Base", "a/b/c"),
)
ONCE_FAILED = ()


def check(data, world):
    for kind in KINDS:
        check_import(data, world, kind)
