import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

from tests.support.programs import need_program
from tests.test_docs import blocks


def test_the_curl_examples(world, api, http):
    need_program("curl")
    script = "\n".join(blocks("docs/api.md", "sh")).replace("http://127.0.0.1:7420", http.url)
    assert http.url in script
    variables = {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin", "REMIT_HOME": str(world.home.root)}
    variables["REMIT_DATABASE_URL"] = world.url or ""
    world.now = datetime.now(UTC)
    with world.serving():
        done = subprocess.run(["sh", "-ec", script], cwd=world.work, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    [run] = world.runs("disk")
    assert (run["status"], run["key"]) == ("succeeded", "first-try")
    assert (world.work / "disk.txt").read_text().strip() == run["summary"]
