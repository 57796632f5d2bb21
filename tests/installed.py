"""Installs Remit as a user would, outside the checkout, and has that copy do its main job. It needs a package index."""

import argparse
import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import closing
from pathlib import Path

from tests.support.cli import wait_for

ROOT = Path(__file__).parents[1]
MANIFEST = {
    "tasks": {
        "hello": {"schedule": "every 1s", "shell": "echo hello from a sandbox"},
        "fix": {"agent": "claude-code", "model": "anthropic:claude-sonnet-5-5", "prompt": "Fix the flaky test."},
    }
}


def install(installer, source, python, folder):
    """Gives the program."""
    pins = ROOT / "constraints.txt"
    if source == "wheel":
        subprocess.run(["uv", "build", "--quiet", "--wheel", "--out-dir", folder, ROOT], check=True)
    url = ROOT.as_uri().replace("file://", "git+file://localhost")  # pipx takes no URL without a host
    what = next(folder.glob("*.whl")) if source == "wheel" else url
    command = {
        "uv": ["uv", "tool", "install", "--quiet", "--constraints", pins],
        "pipx": ["pipx", "install", "--quiet", f"--pip-args=--constraint={pins}"],
    }[installer]
    places = dict.fromkeys(("UV_TOOL_DIR", "PIPX_HOME", "PIPX_MAN_DIR"), f"{folder}/tools")
    places |= dict.fromkeys(("UV_TOOL_BIN_DIR", "PIPX_BIN_DIR"), f"{folder}/bin")
    subprocess.run([*command, "--python", python, what], env=os.environ | places, cwd=folder, check=True)
    return folder / "bin" / "remit"


def use(program, folder):
    home, work = folder / "home", folder / "work"
    options = {"env": {"PATH": os.defpath, "HOME": str(folder), "REMIT_HOME": str(home)}, "cwd": work, "text": True}

    def remit(*arguments):
        return json.loads(subprocess.check_output([program, *arguments, "--json"], **options))

    home.mkdir(), work.mkdir()
    with closing(sqlite3.connect(home / "remit.db")) as oldest:
        oldest.executescript((ROOT / "tests/store/formats/0001.sql").read_text())
    (work / "remit.json").write_text(json.dumps(MANIFEST))
    assert [task["name"] for task in remit("apply", "remit.json")] == ["hello", "fix"]
    assert len(remit("runs")) == 2, "the old store was not upgraded"
    remit("approve", "hello", "--enable", "--yes")
    log = folder / "log"
    with log.open("w") as file, subprocess.Popen([program, "serve", "--port", "0"], stdout=file, **options) as server:
        try:
            wait_for(lambda: "Serving" in log.read_text())
            link = remit("open")["url"]
            browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({}))
            site, opened = link.partition("/sign-in")[0], browser.open(link)
            pages, overview = opened.url, opened.read().decode()
            for path in (*re.findall(r'"(/static/[^"]+)"', overview), "/api/v1/docs"):
                assert browser.open(site + path).read(), path
            assert browser.open(f"{pages}tasks/fix/review").read()
            [run, *_] = wait_for(lambda: [run for run in remit("runs", "hello") if run["status"] == "succeeded"])
            assert run["sandbox"] in ("bubblewrap", "landlock")
            assert "hello from a sandbox" in browser.open(f"{pages}runs/{run['id']}").read().decode()
        finally:
            server.terminate()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with", dest="installer", choices=("uv", "pipx"), default="uv")
    parser.add_argument("--from", dest="source", choices=("wheel", "git"), default="wheel")
    parser.add_argument("--python", default=sys.executable)
    socket.setdefaulttimeout(60)
    asked = parser.parse_args()
    with tempfile.TemporaryDirectory() as made:
        use(install(asked.installer, asked.source, asked.python, Path(made)), Path(made))
    print(f"Installed from {asked.source} with {asked.installer}, Remit works on {asked.python}.")
