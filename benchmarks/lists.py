"""A page of each long list from the real server: in the large home, and in the small one."""

import json

from benchmarks.homes import SECOND_RUNS, Filled, compared, get, homes
from remit.control.queries.paging import encode_cursor

PAGE = 50


def rows() -> list[str]:
    large, small = homes()
    found = []
    with large.remit.listening() as large_port, small.remit.listening() as small_port:
        for label in _requests(large):
            pair = [get(port, *_requests(home)[label]) for home, port in ((large, large_port), (small, small_port))]
            if len(sizes := {len(json.loads(ask()).get("items", ())) for ask in pair}) > 1:
                raise SystemExit(f"{label}: the two pages have different numbers of items, {sizes}.")
            found.append(compared(f"{label} ({sizes.pop()} items)", *pair))
    return found


def _requests(home: Filled) -> dict[str, tuple[str, dict[str, str]]]:
    first, second = ({"Authorization": f"Bearer {token}"} for token in (home.token, home.second_token))
    last_tasks = encode_cursor(sorted(f"task-{number}" for number in range(home.tasks))[-PAGE - 1])
    oldest_runs = encode_cursor(str(SECOND_RUNS + PAGE + 1))
    asked = {
        "Tasks, first page": ("tasks?", first),
        "Tasks, last page": (f"tasks?cursor={last_tasks}&", first),
        "Tasks, `state=enabled`": ("tasks?state=enabled&", first),
        "Tasks, `state=paused`": ("tasks?state=paused&", first),
        "Tasks, second owner": ("tasks?", second),
        "Runs, first page": ("runs?", first),
        "Runs, last page": (f"runs?cursor={oldest_runs}&", first),
        "Runs, `status=succeeded`": ("runs?status=succeeded&", first),
        "Runs, `status=failed`": ("runs?status=failed&", first),
        "Runs, second owner": ("runs?", second),
        "Runs, second owner, `status=succeeded`": ("runs?status=succeeded&", second),
    }
    return {label: (f"/api/v1/{start}limit={PAGE}", headers) for label, (start, headers) in asked.items()}
