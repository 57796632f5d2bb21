"""What a run leaves in its private home is not lost in silence, and git works there."""

import subprocess

from remit.model.outcome import Outcome, Reason, Refusal
from remit.model.refusals import judged
from tests.support.programs import need_program


def test_a_backup_that_is_thrown_away_is_told_once_and_repaired(confined):
    world, backups = confined, confined.root / "user/backups"
    receipt = world.ran(shell="mkdir -p ~/backups ~/go/pkg ~/.cache; echo kept > ~/backups/x")
    assert (receipt["status"], receipt["repair"]) == ("succeeded", f"remit approve job --allow-write {backups}")
    assert receipt["refusals"] == [{"kind": "write", "target": str(backups)}]
    world.run()
    [notice] = world.messages()
    assert f"{backups} was made in its private home, which is thrown away" in notice
    assert notice.endswith(receipt["repair"])
    world.approved(confined=True, shell="echo kept > ~/backups/x", permissions={"write": [str(backups)]})
    assert (world.run()["refusals"], (backups / "x").read_text()) == ([], "kept\n")


def test_a_write_to_a_folder_that_only_the_real_home_has_is_explained(world):
    (old := world.root / "user/old").mkdir(parents=True)
    receipt = world.ran(shell="date > ~/old/today")
    assert receipt["status"] == "failed"
    assert any(f"which lacks {old}. To write to yours" in warning for warning in receipt["warnings"])


def test_losses_beside_a_link_or_in_its_place_are_found(world):
    (user := world.root / "user").joinpath("code/shop").mkdir(parents=True)
    (user / "list.txt").touch()
    script = "mkdir ~/code/out; touch ~/report.txt ~/code/shop/kept; rm ~/list.txt; touch ~/list.txt"
    receipt = world.ran(shell=script, permissions={"write": ["~/code/shop", "~/list.txt"]})
    lost = [each["target"] for each in receipt["refusals"]]
    assert lost == [str(user / name) for name in ("code/out", "list.txt", "report.txt")]
    assert receipt["repair"] == f"remit approve job --allow-write {user}/code/out"
    assert "put it in a folder that is a write path" in receipt["message"]


def test_a_loss_denies_no_run(world):
    assert world.ran(shell="touch ~/x; false")["reason"] == "exit-code"
    later = Outcome(Reason.WORK_NOT_KEPT, refusals=(Refusal("write", "/home/x", thrown_away=True),))
    assert judged(later, ()) == later


def test_git_has_an_identity_that_any_other_overrides(confined):
    subprocess.run([need_program("git"), "init", "-q", confined.work], check=True)
    commit = "git commit -q --allow-empty -m x; git log -1 --format='%an <%ae>'"
    script = f"{commit}; git config user.name Local; {commit}; git config --unset user.name"
    receipt = confined.ran(shell=script, permissions={"write": ["."]})
    assert receipt["summary"] == "Remit <remit@localhost>\nLocal <remit@localhost>"
    (settings := confined.root / "user/.config/git/config").parent.mkdir(parents=True)
    settings.write_text("[user]\nname = Owner\nemail = owner@example.com\n")
    receipt = confined.ran(shell=commit, permissions={"write": ["."], "read": ["~/.config/git"]})
    assert receipt["summary"] == "Owner <owner@example.com>"
    (confined.root / "user/.gitconfig").symlink_to(settings.rename(confined.root / "user/dotfile"))
    receipt = confined.ran(shell=commit, permissions={"write": ["."], "read": ["~/.gitconfig"]})
    assert receipt["summary"] == "Owner <owner@example.com>"
    receipt = confined.ran(shell=commit, env={"EMAIL": "ops@example.com"}, permissions={"write": ["."]})
    assert receipt["summary"] == "Remit <ops@example.com>"
