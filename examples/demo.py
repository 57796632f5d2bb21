"""`make demo`: a task from manifest to receipt, by the commands that you would type, in a throwaway home."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from remit.config import Config
from remit.home import Home

ROOT = Path(__file__).resolve().parent.parent
REMIT = [sys.executable, "-m", "remit"]
NO_MODEL = """
To see an agent brief you on the same history, name a model and give its key:

  REMIT_MODEL=anthropic:claude-sonnet-5-5 ANTHROPIC_API_KEY=... make demo
  REMIT_MODEL=ollama:qwen3 make demo

docs/agents.md has the other providers."""


def announce(*arguments):
    print(f"\n$ remit {shlex.join(arguments)}", flush=True)


def remit(*arguments):
    announce(*arguments)
    if status := subprocess.call([*REMIT, *arguments], stdin=subprocess.DEVNULL):
        sys.exit(status)


def approve(name, *options):
    # In a linked work tree, the history lies outside the workspace.
    history = Path(subprocess.check_output(["git", "rev-parse", "--git-common-dir"], text=True).strip()).resolve()
    remit("review", name)
    remit("approve", name, "--yes", *options, *([] if history.is_relative_to(ROOT) else ["--allow-read", str(history)]))


def serve_until_it_has_run(name):
    serve = ["serve", "--port", "0", "--no-link"]  # any free port, as your own Remit may have the usual one
    announce(*serve)
    server = subprocess.Popen([*REMIT, *serve], stdin=subprocess.DEVNULL)
    try:
        deadline = time.monotonic() + 120
        while server.poll() is None and time.monotonic() < deadline:
            for run in json.loads(subprocess.check_output([*REMIT, "runs", name, "--json"])):
                if run["started_at"] and run["finished_at"]:
                    return run["id"][:8]
            time.sleep(0.3)
    finally:
        server.terminate()
        server.wait()
    sys.exit("The scheduler did not run the task.")


def main():
    os.chdir(ROOT)
    own_config = Home.locate().config
    with tempfile.TemporaryDirectory(prefix="remit-demo-") as home:
        os.environ |= {"REMIT_HOME": home, "REMIT_DATABASE_URL": "", "REMIT_DATABASE_URL_FILE": "", "REMIT_TOKEN": ""}
        remit("apply", "examples/git-digest.yaml")
        approve("git-digest", "--enable")
        run = serve_until_it_has_run("git-digest")
        remit("receipt", run)
        remit("artifact", run, "digest.md")

        # For its model. A server that had this config would also send your heartbeat.
        if own_config.exists():
            shutil.copy(own_config, home)
        if not Config.load(Home(Path(home))).agent.model:
            print(NO_MODEL)
            return
        remit("apply", "examples/git-briefing.yaml")
        approve("git-briefing")
        remit("run", "git-briefing")


if __name__ == "__main__":
    main()
