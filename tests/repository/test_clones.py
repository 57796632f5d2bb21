"""A run's clone, and what is kept of its work."""

import os
import subprocess
from pathlib import Path

import pytest

from remit.control import secrets
from remit.control.runs import run_actions
from remit.repository.export_work import _EXPORT_SCRIPT
from tests.repository.checkouts import ENV, contents, patch_of, sh
from tests.support.cli import wait_for
from tests.support.model_server import call, finish

WORK = "echo new > lid.txt; git commit -qam Mend; rm old.txt; printf 'a\\0b' > left.bin; mkdir build; touch build/x"


def fetched(shop, run, command):
    return sh(shop, f"{run['work']['fetch']} -q; branch={run['work']['branch']}; {command}")


def test_a_run_commits_in_its_clone_and_the_users_checkout_is_untouched(confined, shop):
    sh(shop, "echo staged > old.txt; git add old.txt; echo changed > lid.txt; echo mine > untracked.txt")
    before = contents(shop)
    looks = f"test ! -e untracked.txt; ! cat {shop}/untracked.txt || exit 9; ! cat {confined.work}/remit.yaml || exit 9"
    run = confined.ran(
        repository=str(shop),
        precheck="grep one lid.txt",
        shell=f"{looks}; {WORK}",
        verify="grep new lid.txt",
        artifacts=["build/*"],
    )
    refused = [{"kind": "read", "target": str(path)} for path in (shop / "untracked.txt", confined.work / "remit.yaml")]
    assert (run["status"], run["refusals"], run["warnings"]) == ("succeeded", refused, [])
    assert contents(shop) == before
    assert [(each["kind"], each["path"]) for each in run["changes"]] == [
        ("added", "left.bin"),
        ("changed", "lid.txt"),
        ("deleted", "old.txt"),
    ]
    assert "-one\n+new" in run["diff"]
    assert [each["name"] for each in run["artifacts"]] == ["changes.patch", "build/x"]
    assert (run["work"]["base"], run["work"]["branch"]) == ("main", f"remit/job/{run['id']}")
    log = fetched(shop, run, "git log --format='%an: %s' main..$branch")
    assert log.splitlines() == ["Remit: Keep what the run left uncommitted", "Remit: Mend"]
    applied = f"git reset -q --hard; git apply --index {patch_of(confined, run)}; git diff --cached --stat $branch"
    assert fetched(shop, run, applied) == ""
    assert not os.listdir(confined.home.root / "scratch")


def test_an_agent_edits_commits_and_deletes_with_no_further_rights(world, shop, model):
    model.play(
        call("write_file", path="lid.txt", content="mended\n"),
        call("shell", command="rm old.txt && git commit -qam Mend"),
        finish("success", "Mended."),
    )
    run = world.ran(repository=str(shop), prompt="Mend the lid.", model="scripted:any")
    assert (run["status"], run["refusals"], run["undo"]) == ("succeeded", [], None)
    assert fetched(shop, run, "git log --format=%s main..$branch; git show $branch:lid.txt") == "Mend\nmended"


def test_each_run_starts_afresh_from_the_branch_as_it_is_now(world, shop):
    spoil = "chmod -R u+w .git; find .git/objects -type f -exec sh -c 'echo spoilt > $0' {} ';'"
    world.approved(confined=True, repository={"source": str(shop), "branch": "fix"}, shell=f"cat lid.txt; {spoil}")
    assert world.output(world.run()) == "two\n"
    [mirror] = (each for each in world.home.mirrors.iterdir() if each.is_dir())
    sh(mirror, "git fsck")
    sh(shop, "git checkout -q fix; echo three > lid.txt; git commit -qam Third")
    assert world.output(world.run()) == "three\n"


def test_a_run_that_changes_nothing_leaves_no_branch(world, shop):
    world.approved(repository="../projects/shop", shell="git status --short")
    run = world.run()
    assert run["work"] == {"base": "main", "base_commit": sh(shop, "git rev-parse main")} | dict.fromkeys(
        ("branch", "commit", "fetch")
    )
    assert (run["artifacts"], run["diff"]) == ([], None)


@pytest.mark.parametrize(("ending", "reason"), [("exit 3", "exit-code"), ("sleep 60", "timeout")])
def test_work_is_kept_however_the_run_ends(world, shop, ending, reason):
    run = world.ran(repository=str(shop), shell=f"echo half > lid.txt; touch .git/index.lock; {ending}", timeout="2s")
    assert run["reason"] == reason
    assert fetched(shop, run, "git show $branch:lid.txt") == "half"


def test_work_is_kept_through_a_cancel(world, shop):
    world.approved(confined=True, repository=str(shop), shell="echo half > lid.txt; echo begun; sleep 60")
    with world.serving():
        fired = world.fire()
        wait_for(lambda: "begun" in world.output({"id": fired.id}))
        run_actions.cancel(world.session, fired.id)
        wait_for(lambda: world.outcomes() == ["requested"])
    assert "+half" in world.receipt(fired.id)["diff"]


@pytest.mark.parametrize(
    "script",
    [
        "echo new > lid.txt; git commit -qa --amend -m Other",
        "echo new > lid.txt; rm -rf .git",
        "echo new > lid.txt; echo junk > .git/index",
    ],
)
def test_the_branch_rests_on_its_base_whatever_the_run_did_to_git(world, shop, script):
    run = world.ran(repository={"source": str(shop), "branch": "fix"}, shell=script)
    assert [each["path"] for each in run["changes"]] == ["lid.txt"]
    assert fetched(shop, run, "git merge-base --is-ancestor fix $branch; git show $branch:lid.txt") == "new"


@pytest.mark.parametrize("unconfined", [False, True])
def test_nothing_that_a_run_leaves_in_git_is_run_afterwards(world, shop, unconfined):
    script = """
        printf '#!/bin/sh\\ntouch %s\\ncat\\n' "$REMIT_NOTES/ran" > .git/trap; chmod +x .git/trap
        for hook in pre-commit post-commit pre-push reference-transaction post-index-change; do
            cp .git/trap .git/hooks/$hook
        done
        for key in core.fsmonitor filter.x.clean diff.x.textconv diff.external uploadpack.packObjectsHook core.pager
        do git config $key "$PWD/.git/trap"; done
        echo '* filter=x diff=x' | tee .gitattributes > .git/info/attributes
        echo new > lid.txt"""
    run = world.ran(repository=str(shop), shell=script, permissions={"unconfined": unconfined})
    assert "+new" in run["diff"]
    fetched(shop, run, "true")
    assert not list(world.home.root.glob("notes/*/ran"))


@pytest.mark.parametrize(
    "script",
    [
        "echo {other}/.git/objects > .git/objects/info/alternates; echo {commit} > .git/refs/heads/main",
        "rm -rf .git; echo 'gitdir: {other}/.git' > .git",
        "cd ..; rm -rf clone; ln -s {other} clone",
        "ln -s {other}/private.txt link",
    ],
)
def test_a_run_cannot_have_remit_gather_what_it_may_not_read(confined, shop, script):
    commit = sh(
        confined.outside, "git init -q; echo confidential > private.txt; git add .; git commit -qm x; git rev-parse @"
    )
    run = confined.ran(repository=str(shop), shell=script.format(other=confined.outside, commit=commit))
    assert run["reason"] in (None, "work-not-kept")
    assert "confidential" not in str(run)
    if os.path.exists(kept := confined.home.branch(run["id"])):
        assert "confidential" not in sh(kept, "git cat-file --batch --batch-all-objects | tr -cd a-z")


@pytest.mark.parametrize(
    "script",
    [
        'echo "$KEY" > lid.txt',
        'echo "$KEY" > key; git add key; git commit -qm Oops; git rm -q key; echo new > lid.txt',
        'echo new > lid.txt; git commit -qam "$KEY"',
        'printf "\\0%s" "$KEY" > key.bin',
    ],
)
def test_work_that_holds_a_secret_is_kept_only_as_a_masked_patch(world, shop, script):
    secrets.put(world.session, "KEY", key := "k3y-of-the-Sh0p")
    run = world.ran(repository=str(shop), shell=script, permissions={"secrets": ["KEY"]})
    assert (run["status"], run["work"]["branch"]) == ("succeeded", None)
    assert "holds a secret" in run["warnings"][0]
    assert "GIT binary patch" not in patch_of(world, run).read_text()
    assert not any(key.encode() in content for content in contents(world.home.root).values())
    assert not list(Path(world.home.branch(run["id"])).parent.glob("work.git*"))


def test_work_past_the_limit_fails_the_run_however_well_it_compresses(world, shop):
    run = world.ran(repository=str(shop), shell="truncate -s 101M zeros")
    assert (run["reason"], run["work"], run["artifacts"]) == ("work-not-kept", None, [])
    assert "over 100 MiB" in run["message"]


def test_work_is_kept_when_the_folder_of_runs_is_a_link_to_elsewhere(world, shop):
    (elsewhere := world.root / "other" / "disk").mkdir(parents=True)
    (world.home.root / "runs").rmdir()
    (world.home.root / "runs").symlink_to(elsewhere)
    run = world.ran(repository=str(shop), shell="echo new > lid.txt")
    assert fetched(shop, run, "git show $branch:lid.txt") == "new"


def test_what_verify_writes_is_no_part_of_the_work_and_can_still_be_an_artifact(confined, shop):
    checks = "echo 97 > coverage.txt; echo spoilt > lid.txt; git commit -qam Check; exit 1"
    run = confined.ran(repository=str(shop), shell="echo new > lid.txt", verify=checks, artifacts=["coverage.txt"])
    assert (run["reason"], [each["path"] for each in run["changes"]]) == ("verify-failed", ["lid.txt"])
    assert fetched(shop, run, "git show $branch:lid.txt") == "new"
    assert [each["name"] for each in run["artifacts"]] == ["changes.patch", "coverage.txt"]


def test_taking_the_work_before_verify_uses_none_of_the_runs_room(world, shop):
    run = world.ran(
        repository=str(shop), shell="head -c 3000000 /dev/urandom > big", verify="true", limits={"temp": "5MiB"}
    )
    assert (run["status"], [each["path"] for each in run["changes"]]) == ("succeeded", ["big"])


def test_what_the_base_holds_is_not_packed(world, shop):
    base = sh(shop, "head -c 99999 /dev/urandom > big; git add big; git commit -qm Big; touch new; git rev-parse @")
    command = ["sh", "-ec", _EXPORT_SCRIPT, "sh", shop, base]
    done = subprocess.run(command, cwd=world.work, env=ENV, input=b"", capture_output=True, check=True)
    assert len(done.stdout) < 1000


def test_the_files_of_repositories_that_a_run_made_are_kept(world, shop):
    script = """
        made() { git init -q "$1"; echo precious > "$1/a"; }
        committed() { made "$1"; git -C "$1" add a; git -C "$1" -c user.name=a -c user.email=a@a commit -qm a; }
        committed added; git add added; git commit -qm Add; committed 'é "b'; committed 'é "b/deep'; made new"""
    run = world.ran(repository=str(shop), shell=script)
    assert [each["path"] for each in run["changes"]] == ["added/a", "new/a", 'é "b/a', 'é "b/deep/a']
    assert (run["diff"].count("+precious"), run["warnings"]) == (4, [])


def test_line_end_attributes_are_no_work_and_commits_left_behind_are_a_warning(world, shop):
    sh(shop, r"printf 'a\r\n' > w.bat; git add .; echo '*.bat text eol=crlf' > .gitattributes; git add .gitattributes")
    sh(shop, "git commit -qm Windows")
    script = """git checkout -qf fix; git checkout -qb mine; git commit -q --allow-empty -m One
        git checkout -q --detach; git commit -q --allow-empty -m Two; git checkout -q main; touch -d 2001-01-01 w.bat"""
    run = world.ran(repository=str(shop), shell=script)
    assert (run["status"], run["work"]["branch"]) == ("succeeded", None)
    assert run["warnings"] == ["Only the branch that it left checked out is kept, which leaves out 2 commits."]


def test_a_run_cannot_read_a_commit_that_the_source_has_dropped(world, shop):
    sh(shop, "echo hunter2 >password; git add password; git commit -qm Oops; git rev-parse HEAD >../dropped")
    world.approved(repository=str(shop), shell=f"git show {(shop.parent / 'dropped').read_text().strip()}:password")
    assert "hunter2" in world.output(world.run())
    sh(shop, "git reset -q --hard HEAD^")
    assert "hunter2" not in world.output(run := world.run()) and run["reason"] == "exit-code"


def test_a_run_is_told_of_work_left_in_a_stash(world, shop):
    world.approved(repository=str(shop), shell="touch aside; git stash -qu")
    assert world.run()["warnings"] == ["What it left in `git stash` is not kept."]


@pytest.mark.parametrize(
    "making",
    [
        "git worktree add -q ../other fix",
        "git clone -q --depth 1 -b fix file://$PWD ../other",
        "cd ..; git init -q; git -c protocol.file.allow=always submodule -q add -b fix $PWD/shop other",
    ],
)
def test_a_worktree_a_shallow_checkout_or_a_submodule_is_a_source_too(world, shop, making):
    sh(shop, making)
    run = world.ran(repository=str(shop.parent / "other"), shell="echo new > lid.txt")
    assert fetched(shop.parent / "other", run, "git log -2 --format=%s $branch | tail -1") == "Second"
