"""One real server under a light mixed load, with callers and retention. Its use of the machine must stay flat.

python -m tests.endurance.soak [MINUTES]
"""

import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from itertools import count, cycle
from pathlib import Path
from statistics import quantiles

import httpx2
import psutil

from remit.control.accounts import signing_in
from tests.endurance.installation import Installation

ALLOWED_GROWTH = {"MiB": 2, "descriptors": 2, "threads": 1}
"""Two descriptors are the store's second connection, which opens whenever retention first meets the scheduler."""
_CONFIG = '[scheduler]\nworkers = 2\n[retention]\nruns = 20\nage = "3m"'
_PARTS = {"remit.server": "HTTP child", "remit.runner": "runners"}
_API = ("tasks", "runs", "tasks/plain", "inbox", "deliveries", "audit", "workers")
_PAGES = ("", "runs", "tasks/parent", "pulse", "inbox", "spend", "tasks/plain/history", "audit")


def sample(server):
    """Each measure of each part. The runners are added up."""
    totals = defaultdict(float)
    for process in (server, *server.children()):
        with suppress(psutil.NoSuchProcess):
            words = process.cmdline()
            part = "server" if process is server else next((_PARTS[each] for each in words if each in _PARTS), "other")
            # Without mapped files: the kernel may drop their pages at any time, which would hide a leak.
            memory = process.memory_info()
            figures = (memory.rss - memory.shared) / 2**20, process.num_fds(), process.num_threads()
            for measure, figure in zip(ALLOWED_GROWTH, figures, strict=True):
                totals[part, measure] += figure
    return totals


def levels(samples):
    """The levels in the first and in the last fifth of the second half. Until then SQLite's page caches are filling.

    A level is the lower quartile: a leak raises that, and work in hand does not.
    """
    warm = samples[len(samples) // 2 :]
    early, late = warm[: len(warm) // 5], warm[-(len(warm) // 5) :]
    keys = sorted({key for each in warm for key in each})
    return {key: tuple(quantiles(each.get(key, 0) for each in span)[0] for span in (early, late)) for key in keys}


def grown(samples):
    return [key for key, (early, late) in levels(samples).items() if late - early > ALLOWED_GROWTH[key[1]]]


def make_requests(installation, browser):
    """Makes one request for each step."""
    for number, path, page in zip(count(), cycle(_API), cycle(_PAGES)):
        yield installation.api.get(f"/api/v1/{path}")
        yield browser.get(f"/{page}")
        yield (started := installation.start_by_hand(f"hand-{number}"))
        yield installation.send_event(f"event-{number}")
        yield browser.get(f"/runs/{started.json()['id']}")
        with installation.api.stream("GET", "/api/v1/events") as stream:
            next(stream.iter_lines())
        yield stream


def main(minutes=20):
    # With no agent: a runner is replaced after one, which would hide its growth.
    with (
        tempfile.TemporaryDirectory() as root,
        Installation(Path(root), _CONFIG, every=10, agent_every=None) as installation,
    ):
        process = installation.remit.serve()
        server, samples, children = psutil.Process(process.pid), [], set()
        browser = installation.enter_context(httpx2.Client(base_url=installation.url, timeout=120, trust_env=False))
        browser.base_url = (
            installation.url
            + browser.get(signing_in.create_link(installation.session, url=installation.url)).headers["location"]
        )
        requests, began = make_requests(installation, browser), time.monotonic()
        while (elapsed := time.monotonic() - began) < 60 * minutes:
            next(requests).raise_for_status()
            time.sleep(1)
            samples.append(sample(server))
            children |= set(server.children())
            if len(samples) % 60 == 0:
                figures = (f"{part} {figure:.1f} {measure}" for (part, measure), figure in sorted(samples[-1].items()))
                print(f"{elapsed / 60:.0f} min:", ", ".join(figures), flush=True)
        print(f"Processor: {sum(sum(each.cpu_times()[:4]) for each in (server, *server.children())) / elapsed:.1%}")
        process.terminate()
        status, log = process.wait(), process.log.read_text()
        attempts = len(installation.lines("begun"))
        print(f"{attempts:,} attempts, {len(samples):,} requests, {len(children)} children in all,")
        print(
            f"{len(installation.receiver.accepted):,} deliveries, {log.count('Retention removed')} passes of retention"
        )
        for (part, measure), (early, late) in levels(samples).items():
            print(f"{part:12}{measure:12}{early:8.1f}{late:8.1f}")
        assert status == 0 and "Traceback" not in log, log[-5000:]
        assert "Retention removed" in log, "retention had nothing to do: soak for longer"
        assert not grown(samples), f"these grew: {grown(samples)}"


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
