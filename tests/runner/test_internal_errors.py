"""An error of Remit's own is a failure only while none of the work can have been done."""

import pytest

FAULT = """
import sys
if "remit.runner" in sys.orig_argv:
    from remit.runfiles.scratch import Scratch
    from remit.runfiles.transcript import TranscriptWriter
    {} = None
"""


@pytest.mark.cold
@pytest.mark.parametrize(
    ("broken", "status"), [("Scratch.create", "failed"), ("TranscriptWriter.add_output", "ambiguous")]
)
def test_work_that_an_error_cuts_off_is_ambiguous(world, monkeypatch, broken, status):
    (world.root / "sitecustomize.py").write_text(FAULT.format(broken))
    monkeypatch.setenv("PYTHONPATH", str(world.root))
    world.approved(shell="touch half; echo going; sleep 100", retries=2)
    run = world.run()
    assert (run["status"], run["reason"], len(run["attempts"])) == (status, "internal-error", 1)
    assert (world.work / "half").exists() == (status == "ambiguous") and "TypeError" in run["message"]
