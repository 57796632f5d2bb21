"""Checks Remit against the real OpenClaw, by hand: python -m tests.engines.openclaw.real FOLDER

It installs the package in FOLDER if need be. Then it starts itself again, on Linux, with an empty environment and in
namespaces of its own, where there is only loopback and no process outlives it.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from remit.control import secrets
from remit.control.runs import run_actions
from remit.operations.doctor.openclaw import check_gateway
from tests.engines.openclaw.gateway import connect
from tests.engines.openclaw.installed import TOKEN, real_gateway
from tests.support.model_server import Hang, HttpError, ModelServer, call, reply
from tests.support.world import World

PACKAGE = "openclaw@2026.9.6"
NODE = "nodejs>=24.16,<25"


def install(folder):
    folder.mkdir(parents=True, exist_ok=True)
    if not (folder / "node").exists():
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run(["micromamba", "create", "-qy", "--prefix", folder / "node", *channel, NODE], check=True)
    if not (folder / "node_modules/.bin/openclaw").exists():
        environment = os.environ | {"PATH": f"{folder}/node/bin:{os.environ['PATH']}"}
        options = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
        subprocess.run(["npm", "install", "--prefix", folder, *options, PACKAGE], env=environment, check=True)


def finish(outcome="success", summary="Done."):
    """OpenClaw keeps a caller's tools behind its tool search."""
    return call("tool_call", id="finish", args={"outcome": outcome, "summary": summary})


def ran(world, expected, **keys):
    world.approved(prompt="Sum up the night.", agent="openclaw", retry_delay="1s", **keys)
    run = world.run()
    print(f"{run['reason'] or run['status']}: {run['message'] or run['summary']}", flush=True)
    assert (run["reason"] or run["status"]) == expected, run
    return run


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def check_turns(world, model, home):
    config = json.loads((home / ".openclaw/openclaw.json").read_text())["agents"]
    assert check_gateway(world.session, "owner").fix is None
    model.play(call("exec", command="echo hello"), reply("Only in the first.", finish(summary=f"It is {TOKEN}.")))
    run = ran(world, "succeeded", model="scripted/other")
    assert (run["summary"], run["usage"]["input_tokens"]) == ("It is [secret hidden].", 200)
    assert "Only in the first." in world.output(run) and "comes from Remit" in model.requests[0].text
    assert [each.model for each in model.requests] == ["other", "other"]

    model.play("It all went well.", finish("nothing_to_report"))
    ran(world, "succeeded")
    assert [each.model for each in model.requests] == ["usual", "usual"]
    assert "Only in the first." not in model.requests[0].text and "It all went well." in model.requests[1].text
    assert json.loads((home / ".openclaw/openclaw.json").read_text())["agents"] == config

    model.play("It all went well.")
    ran(world, "no-result")
    ran(world, "model", model="nope/none")


def check_stopping(world, model, home):
    model.play(hang := Hang(call("exec", command=f"touch {home}/late")))
    ran(world, "timeout", timeout="8s")
    assert hang.reached.is_set()
    hang.release.set()

    model.play(call("exec", command=f"touch {home}/began; sleep 4; touch {home}/late"), finish())
    world.approved(prompt="Take your time.", agent="openclaw")
    with world.serving():
        fired = world.fire()
        wait_until((home / "began").exists)
        run_actions.cancel(world.session, fired.id)
        wait_until(lambda: world.receipt(fired.id)["reason"])
    time.sleep(6)
    assert (world.receipt(fired.id)["status"], len(model.requests)) == ("cancelled", 1)
    assert not (home / "late").exists()
    print("cancelled, and its command was ended", flush=True)


def check(folder, root):
    worlds = []
    for name in ("on", "off"):
        (root / name).mkdir()
        worlds.append(World(root / name))
        worlds[-1].start_clock()
    world, other = worlds
    with ModelServer() as model:
        with real_gateway(folder, root / "home", model.url()) as url:
            connect(world, url)
            check_turns(world, model, root / "home")
            check_stopping(world, model, root / "home")
            model.play(HttpError(401))  # late, as OpenClaw then leaves the provider alone for a minute
            ran(world, "model")
            secrets.put(world.session, "OPENCLAW_GATEWAY_TOKEN", "another-dummy-token")
            assert "refused the token" in ran(world, "model")["message"]
        with real_gateway(folder, root / "home-off", model.url(), endpoint=False) as url:
            connect(other, url)
            assert "switched off" in ran(other, "model")["message"]
            assert "switched off" in check_gateway(other.session, "owner").message
    assert "could not be reached" in check_gateway(other.session, "owner").message
    print(f"All is well with {PACKAGE}.")


def main(written, inside=None):
    folder = Path(written).resolve()
    if inside:
        return check(folder, Path(inside))
    install(folder)
    with tempfile.TemporaryDirectory(dir=folder) as root:
        apart = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
        script = 'ip link set lo up && env -i HOME="$0" PATH=/usr/bin:/bin "$@"'
        again = [sys.executable, "-m", "tests.engines.openclaw.real", folder, root]
        return subprocess.call([*apart, "sh", "-c", script, root, *again])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
