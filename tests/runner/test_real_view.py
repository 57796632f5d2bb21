"""A run sees the machine as it is, or is told no."""

import os
import subprocess

import pytest

from remit.home import account_name
from tests.runner.receipts import python, refused, repaired, succeeded, write
from tests.support.programs import need_program


def test_a_run_knows_its_owner_and_its_zone(confined, home):
    script = 'echo "$HOME $USER $LOGNAME $SHELL $(date +%Z)"'
    expected = f"{home} {account_name()} {account_name()} /bin/sh"
    assert succeeded(confined.ran(shell=script, timezone="Asia/Tokyo")) == f"{expected} JST"
    assert succeeded(confined.ran(shell=script, timezone="Asia/Tokyo", env={"TZ": "UTC"})) == f"{expected} UTC"


def test_a_crontabs_zone_is_only_that_of_its_schedule(world):
    description = "Imported from crontab (job 0123456789ab)."
    world.approved(shell='echo "${TZ-unset}"', timezone="Asia/Tokyo", description=description)
    assert world.run()["summary"] == "unset"


def test_what_is_withheld_is_there_and_refuses_to_open(confined, home, anywhere):
    write(home / "proj/a/file", "granted")
    write(home / "proj/b/file", "withheld")
    script = """
        cat ~/proj/a/file; echo
        stat -c %s ~/proj/b/file; test -d ~/proj/b
        for each in 'cat b/file' 'ls .' 'ls b'; do (cd ~/proj; $each 2>&1) | grep -c 'Permission denied' || :; done
    """
    receipt = confined.ran(shell=script, permissions={"read": ["~/proj/a"]})
    assert receipt["summary"].split() == ["granted", "8", "1", "1", "1"]
    assert sorted(refused(receipt)) == [("read", str(home / name)) for name in ("proj", "proj/b", "proj/b/file")]


def test_a_granted_home_is_listed_whole(confined, home, anywhere):
    write(home / "notes", "granted")
    write(home / ".token", "withheld")
    receipt = confined.ran(shell="ls -A ~; cat ~/notes; cat ~/.token", permissions={"read": ["~"]})
    assert receipt["summary"].startswith(".token\nnotes\ngrantedcat: ")
    assert succeeded(repaired(confined, receipt, "--allow-read", home / ".token")).endswith("withheld")


def test_a_granted_home_takes_new_files_and_folders(confined, home, anywhere):
    write(home / "old/file", "old")
    script = """
        cd; echo one > new; mkdir -p a/b; cp -p old/file a/b; chmod 600 a/b/file; mv a/b/file moved; ln -s moved link
        tar cf a.tar old; tar xf a.tar -C a; mv old renamed; sed -i s/one/two/ new; rm a.tar; cat link new; ls a
    """
    assert succeeded(confined.ran(shell=script, permissions={"write": ["~"]})) == "oldtwo\nb\nold"
    assert sorted(os.listdir(home)) == ["a", "link", "moved", "new", "renamed"]
    assert (home / "moved").stat().st_mode & 0o777 == 0o600


def test_a_script_on_the_path_runs_by_its_name_in_the_home(confined, home, monkeypatch):
    write(home / "bin/job.sh", "#!/bin/sh\necho ran\n", 0o755)
    monkeypatch.setenv("PATH", f"{home}/bin:/usr/bin:/bin")
    assert succeeded(confined.ran(shell="~/bin/job.sh")) == "ran"


@pytest.mark.parametrize("name", ["job.log", ".count", "count"])
def test_a_missing_file_can_be_a_write_path(confined, home, anywhere, name):
    script = f"n=$(cat ~/{name} 2> /dev/null || echo 0); echo $((n + 1)) > ~/{name}; cat ~/{name}"
    assert succeeded(confined.ran(shell=script, permissions={"write": [f"~/{name}"]})) == "1"
    assert succeeded(confined.run()) == "2"
    assert os.listdir(home) == [name]


@pytest.mark.parametrize(
    ("script", "made"),
    [
        ("test ! -e ~/new", None),
        ("mkdir ~/new; rmdir ~/new; mkdir ~/new; touch ~/new/a", ["a"]),
        ("rm -rf ~/new; mkdir -p ~/new/bin; cp /bin/true ~/new/bin; ~/new/bin/true", ["bin"]),
        ("cp -a data ~/new", ["a", "b"]),
        ("cp -a data ~/new/", ["a", "b"]),
        ("cp data/a ~/new", "a"),
        ("cp data/a $TMPDIR; mv $TMPDIR/a ~/new", "a"),
        ("cp data/a ~/new/", ["a"]),
        ("cp data/a $TMPDIR; mv $TMPDIR/a ~/new/", ["a"]),
        ("cp data/* ~/new", ["a", "b"]),
        ("date > ~/new/a", ["a"]),
        ("cd ~/new; ls; touch a", ["a"]),
        ("tar c -C data a | tar x -C ~/new", ["a"]),
    ],
)
def test_a_missing_write_path_is_absent_until_it_is_made_or_used_as_a_folder(confined, home, script, made):
    write(confined.work / "data/a", "a"), write(confined.work / "data/b", "b")
    succeeded(confined.ran(shell=script, permissions={"write": ["~/new"]}))
    new = home / "new"
    assert (sorted(os.listdir(new)) if new.is_dir() else new.read_text() if new.exists() else None) == made


@pytest.mark.parametrize("listing", ["find .", "du -s *"])
def test_a_missing_write_path_does_not_vanish_from_under_a_listing(confined, listing):
    succeeded(confined.ran(shell=f"found=$({listing}); echo $found > out/list", permissions={"write": ["out"]}))


def test_tar_can_start_from_a_folder_above_what_is_granted(confined, home):
    write(home / "docs/a"), write(home / "diary", "withheld")
    assert succeeded(confined.ran(shell="tar c -C ~ docs | tar t", permissions={"read": ["~/docs"]})) == "docs/\ndocs/a"
    receipt = confined.ran(shell="tar c -C ~ . | tar xO", permissions={"read": ["~/docs"]})
    assert ("withheld" in receipt["summary"], refused(receipt)) == (False, [("read", str(home / "diary"))])


def test_borg_can_go_through_the_folders_above_what_is_granted(confined, home, anywhere):
    write(home / "docs/a")
    script = f"""export BORG_REPO=$TMPDIR/repository BORG_BASE_DIR=$TMPDIR; {need_program("borg")} init -e none
        borg create ::nightly ~/docs; borg list --short ::nightly"""
    assert f"{home}/docs/a"[1:] in confined.ran(shell=script, permissions={"read": ["~/docs"]})["summary"]


def test_a_pattern_lets_a_backup_read_the_hidden_entries_of_the_home(confined, home, anywhere):
    write(home / "docs/a", "a"), write(home / ".profile", "b")
    script = "cp -r ~/. copy; cat copy/docs/a copy/.profile copy/.later/c; touch ~/.profile 2> /dev/null"
    confined.approved(confined=True, shell=script, permissions={"read": ["~", "~/.*"], "write": ["copy"]})
    write(home / ".later/c", "c")
    assert ((receipt := confined.run())["summary"], refused(receipt)) == ("abc", [("write", str(home / ".profile"))])


def test_a_pattern_for_reading_gives_only_what_it_matches(confined, in_tmp, anywhere):
    write(in_tmp.with_suffix(".csv"), "granted"), write(in_tmp.with_suffix(".key"), "withheld")
    granted = {"read": [f"{in_tmp}*.csv"]}
    assert succeeded(confined.ran(shell=f"cat {in_tmp}*.csv", permissions=granted)) == "granted"
    receipt = confined.ran(shell=f"cat {in_tmp}.k*", permissions=granted)
    assert (receipt["status"], "withheld" in receipt["summary"]) == ("denied", False)


def test_a_backup_that_meets_remits_home_is_told_to_leave_it_out(confined):
    receipt = confined.ran(shell=f"ls {confined.home.root}")
    assert (receipt["status"], receipt["repair"]) == ("failed", None)
    assert "remit backup" in receipt["warnings"][0]


def test_a_file_that_is_granted_alone_can_be_replaced_and_removed(confined, home, anywhere):
    write(home / "state.txt", "old")
    script = """
        echo new > "$TMPDIR/new"; mv "$TMPDIR/new" ~/state.txt; cat ~/state.txt
        rm ~/state.txt; test ! -e ~/state.txt; echo again > ~/state.txt; chmod 600 ~/state.txt; cat ~/state.txt
    """
    assert succeeded(confined.ran(shell=script, permissions={"write": ["~/state.txt"]})) == "new\nagain"
    assert (home / "state.txt").stat().st_mode & 0o777 == 0o600


def test_files_move_and_link_between_write_paths_as_on_one_disk(confined, anywhere):
    write(confined.work / "inbox/file")
    source = """import os, tempfile
os.rename("inbox/file", "done/file"); os.link("done/file", "inbox/twin")
os.replace(tempfile.mkstemp()[1], "done/report")"""
    succeeded(confined.ran(shell=python(source), permissions={"write": ["inbox", "done"]}))
    assert (confined.work / "done/file").samefile(confined.work / "inbox/twin")
    assert (confined.work / "done/report").exists()


def test_a_write_path_does_not_pass_for_a_mounted_disk(confined):
    need_program("mountpoint")
    script = "mountpoint -q backup || echo unmounted; grep -c backup /proc/mounts || :"
    assert succeeded(confined.ran(shell=script, permissions={"write": ["backup"]})) == "unmounted\n0"


def test_a_script_that_asks_before_it_writes_is_not_turned_away_in_silence(confined):
    receipt = confined.ran(shell="if [ -w . ]; then date > stamp; fi")
    assert (receipt["status"], refused(receipt)) == ("denied", [("write", str(confined.work / "stamp"))])


def test_process_ids_differ_from_run_to_run(confined):
    """Or the id in a stale lock file would always be that of a living process."""
    script = 'if kill -0 "$(cat pid/file)" 2> /dev/null; then echo running; fi; echo $$ > pid/file'
    write(confined.work / "pid/file", "4194303")
    assert succeeded(confined.ran(shell=script, permissions={"write": ["pid"]})) is None
    assert succeeded(confined.run()) is None


@pytest.mark.parametrize("seed", [1, 999, 32767])
def test_a_runs_process_ids_are_far_from_those_in_use(seed):
    """Or `kill -0` on a child that has ended would be a look at another process, and deny the run."""
    from remit.sandbox.linux.namespaces import first_process_id

    first = first_process_id([*range(1, 9_000), *range(29_000, 32_769)], seed)
    assert 10_000 < first < 20_000


def test_git_commits_as_its_owner_would_and_sees_none_of_their_credentials(confined, home):
    subprocess.run([need_program("git"), "init", "-q", confined.work], check=True)
    script = "git add -A; git commit -q --allow-empty -m x; git log -1 --format='%an <%ae>'"
    assert succeeded(confined.ran(shell=script, permissions={"write": ["."]})) == "Remit <remit@localhost>"
    write(home / ".gitconfig", '[include]\npath = more\n[url "https://me:hunter22@example.com/"]\ninsteadOf = x:\n')
    write(home / "more", '[user]\nname = "An \\"Odd\\" Owner"\nemail = owner@example.com\n')
    with (home / "more").open("a") as more:
        more.write('[alias]\nci = commit\nup = !curl -u me:hunter22\n[url "git@example.com:"]\ninsteadOf = y:\n')
    write(home / ".config/git/ignore", "*.env\n")
    write(confined.work / "local.env")
    script += "; git ls-files '*.env'; git config --global --includes --list"
    said = succeeded(confined.ran(shell=script, permissions={"write": ["."]}))
    assert said.startswith('An "Odd" Owner <owner@example.com>\n')
    assert "hunter22" not in said
    assert {"alias.ci=commit", "url.git@example.com:.insteadof=y:"} <= set(said.splitlines())
    assert "local.env" not in said
    granted = {"write": ["."], "read": ["~/.gitconfig", "~/more"]}
    assert "hunter22" in succeeded(confined.ran(shell=script, permissions=granted))


def test_the_fallback_identity_gives_way_to_any_other(confined):
    subprocess.run([need_program("git"), "init", "-q", confined.work], check=True)
    commit = "git commit -q --allow-empty -m x; git log -1 --format='%an <%ae>'"
    receipt = confined.ran(shell=commit, env={"EMAIL": "ops@example.com"}, permissions={"write": ["."]})
    assert succeeded(receipt) == "Remit <ops@example.com>"
    receipt = confined.ran(shell=f"git config user.name Local; {commit}", permissions={"write": ["."]})
    assert succeeded(receipt) == "Local <remit@localhost>"
