import subprocess
import sys
from pathlib import Path

from remit.model.limits import MIB
from remit.runfiles import disk_space
from tests.support.programs import need_program


def test_a_server_outlasts_a_full_disk(tmp_path):
    need_program("unshare")
    command = ["unshare", "--map-root-user", "--mount", sys.executable, "-m", "tests.runfiles.small_disk", tmp_path]
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path / "user"), "TZ": "UTC"}
    done = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_held_run_starts_within_its_grace_and_is_missed_after_it(world, monkeypatch):
    world.enable_all(brief={"schedule": "daily at 8:01", "grace": "2m"}, patient={"schedule": "daily at 8:01"})
    with monkeypatch.context() as patch:
        patch.setattr(
            "remit.scheduler.disk_full.measure_disk", lambda home: disk_space.DiskSpace(home, 0, 9 * MIB, MIB)
        )
        assert [world.minute().started for _ in range(4)] == [0] * 4
    assert world.tick().succeeded == 1
    assert (world.outcomes("brief"), world.outcomes("patient")) == (["no-capacity"], ["succeeded"])
    assert "The disk was full" in world.messages()[0]
