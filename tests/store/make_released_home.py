"""Makes formats/NNNN-home.tar.gz and NNNN-backup.tar.gz with a released Remit. Every credential in them is a dummy.

Run it as `owner`, with /home/owner as the home folder, on a host named `example`, so that they name nothing real:

    python -m tests.store.make_released_home RELEASED/src tests/store/formats/0003
"""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

from tests.support.model_server import ModelServer, call, finish

USER_HOME = Path("/home/owner")
HOME, WORK = USER_HOME / "remit", USER_HOME / "work"
CONFIG = """# A comment.
[budget]
day = 7

[channels.ops]
webhook = "${OPS_URL}"
"""
REPORT = (
    'echo x >> "$REMIT_NOTES/seen"; wc -l < "$REMIT_NOTES/seen"; echo "token of ${#API_TOKEN}"; '
    'echo figures > "$REMIT_ARTIFACTS/report.txt"'
)
TASKS = {
    "report": {"shell": REPORT, "schedule": "0 9 * * *", "workspace": "/", "permissions": {"secrets": ["API_TOKEN"]}},
    "deploy": {"shell": 'cat "$REMIT_INPUT"', "webhook": True, "workspace": "/"},
    "editor": {"prompt": "Edit the list.", "model": "scripted:any", "permissions": {"write": ["."]}},
}


def main(source, prefix):
    env = {"HOME": str(USER_HOME), "REMIT_HOME": str(HOME), "PATH": "/usr/bin:/bin", "PYTHONPATH": source, "TZ": "UTC"}

    def remit(*arguments, text=""):
        command = [sys.executable, "-B", "-m", "remit", *arguments]
        return subprocess.run(command, env=env, cwd=WORK, input=text, text=True, check=True, stdout=-1).stdout

    WORK.mkdir()
    HOME.mkdir()
    (WORK / "list.txt").write_text("before\n")
    (WORK / "remit.json").write_text(json.dumps({"tasks": TASKS}))
    with ModelServer(call("write_file", path="list.txt", content="after\n"), finish()) as model:
        (HOME / "config.toml").write_text(f"{CONFIG}\n{model.provider()}")
        remit("secret", "set", "API_TOKEN", text="a-dummy-value")
        remit("apply", "remit.json")
        remit("approve", "--all", "--enable", "--yes")
        remit("run", "report")
        remit("run", "editor")
    known = {
        "signing_key": remit("channel", "key").strip(),
        "webhook_secret": json.loads(remit("webhook", "deploy", "--json", "--yes"))["secret"],
        "token": json.loads(remit("token", "create", "ci", "--scope", "admin", "--expires", "never", "--json"))[
            "token"
        ],
    }
    Path(f"{prefix}-keys.json").write_text(json.dumps(known, indent=2) + "\n")
    remit("backup", str(USER_HOME / "remit.tar.gz"))
    shutil.copyfile(USER_HOME / "remit.tar.gz", f"{prefix}-backup.tar.gz")
    with tarfile.open(f"{prefix}-home.tar.gz", "w:gz") as archive:
        archive.add(HOME, ".")


if __name__ == "__main__":
    main(*sys.argv[1:])
