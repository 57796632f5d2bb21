"""A real server with a slot every second, and a run that goes on until it is told to finish."""

import re
import time
import urllib.error
import urllib.request
from contextlib import closing
from json import loads

import psutil

from remit.app import make_session
from remit.control.runs import run_actions
from remit.home import Home
from remit.store import Store
from tests.support.cli import wait_for

UNCONFINED = {"permissions": {"unconfined": True}}
LONG = {"shell": "touch begun; until [ -e finish ]; do sleep 0.1; done; echo whole > result"}


class BusyServer:
    """A real `remit serve` with a task that fires every second, and one long run under way."""

    def __init__(self, remit, **others):
        """`others` are more tasks, each of which is run once."""
        self.remit = remit
        beat = {"shell": "echo $REMIT_RUN_ID >> beats", "schedule": "every 1s", "overlap": "queue"}
        remit("apply", remit.manifest(beat=beat | UNCONFINED, long=LONG | UNCONFINED, **others))
        remit("approve", "--all", "--enable", "--yes")
        with closing(Store(remit.home / "remit.db", "unused", url=remit.url)) as store:
            for name in ("long", *others):
                run_actions.start(make_session(store, Home(remit.home)), name)
        self.server = remit.start("serve", "--port", 0)
        wait_for((remit.work / "begun").exists)
        self.url = wait_for(lambda: re.search(r"http://[\d.:]+", self.log))[0]

    @property
    def log(self):
        return self.server.log.read_text()

    def beats(self):
        return len(path.read_text().split()) if (path := self.remit.work / "beats").exists() else 0

    def goes_on_beating(self):
        before = self.beats()
        return wait_for(lambda: self.beats() >= before + 2)

    def finish_long_run(self):
        (self.remit.work / "finish").touch()

    def health(self):
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(f"{self.url}/healthz") as answer:
                return answer.status, loads(answer.read())["scheduler"]
        except urllib.error.HTTPError as error:
            return error.code, loads(error.read())["scheduler"]

    def later_servers(self):
        """Those that handovers have started."""
        found = psutil.process_iter(["environ", "cmdline"])
        ours = (each for each in found if (each.info["environ"] or {}).get("REMIT_HOME") == str(self.remit.home))
        return [each for each in ours if "--no-link" in (each.info["cmdline"] or ())]

    def stop(self):
        time.sleep(0.1)  # or it might be taken for the echo of an earlier signal
        self.server.terminate()
        return self.server.wait(60)
