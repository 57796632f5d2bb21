import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.programs import need_program


@pytest.mark.parametrize(
    ("case", "sandbox"),
    [
        ("a_job_that_prints_goes_on", "landlock"),
        ("one_task_cannot_fill_the_disk", "bubblewrap"),
        ("an_agent_goes_on", "landlock"),
        ("files_stay_whole", "bubblewrap"),
    ],
)
def test_on_a_small_disk(tmp_path, case, sandbox):
    need_program("unshare")
    need_program("bwrap")
    program = [sys.executable, "-m", "tests.runfiles.full_disk_runs", tmp_path, sandbox, case]
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path / "user"), "TZ": "UTC"}
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", *program],
        cwd=Path(__file__).parents[2],
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
