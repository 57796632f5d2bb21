"""What a traced run leads Remit to propose."""

import os
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.support.learning import learn
from tests.support.programs import need_program
from tests.support.receivers import Hook


@pytest.fixture
def user(world):
    return world.root / "user"


def make_files(folder, *names):
    for name in names:
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.mkdir(exist_ok=True) if name.endswith("/") else path.write_text("text\n")


def propose(world, shell, **keys):
    """The proposal in words, with `~` for the home, and its notes. It is saved, so a manifest must accept it."""
    world.approved(shell=shell, workspace="~", **keys)
    receipt, learned = learn(world, save=True)
    assert learned.permissions, (learned, receipt["message"], world.output(receipt))
    world.approve()
    return [each.replace(str(world.root / "user"), "~") for each in learned.permissions.in_words()], learned.notes


def test_names_that_change_become_folders_or_patterns(world, user):
    make_files(user, "in/export-Mon.csv", "in/2031/07/a", "dumps/db-02.sql", "logs/", "fixed/v2031.txt")
    shell = """d=Mon y=2031 m=07 n=02; cat in/export-$d.csv fixed/v2031.txt; ls in/$y/$m
        echo > dumps/db-$n.sql; echo >> logs/job.log; echo > report-$(date +%F).txt"""
    assert propose(world, shell)[0] == [
        *("read ~/fixed/v2031.txt", "read ~/in"),
        *("write ~/dumps", "write ~/logs/job.log", "write ~/report-*.txt"),
    ]


def test_a_new_file_that_the_job_spells_out_is_proposed_alone(confined):
    make_files(user := confined.root / "user", "logs/", "run/", "app/")
    (user / "app/job.py").write_text("import os; open(os.path.dirname(__file__) + '/job.log', 'a').write('ran ')")
    shell = """python3 app/job.py; echo ran | tee -a logs/counts
        rm -f run/old.pid; echo $$ > run/job.pid; rm run/job.pid"""
    assert propose(confined, shell)[0] == [
        "read ~/app/job.py",
        *("write ~/app/job.log", "write ~/logs/counts", "write ~/run/job.pid", "write ~/run/old.pid"),
    ]
    make_files(user, "run/old.pid")
    (user / "logs/counts").rename(user / "logs/counts.1")
    assert confined.run()["status"] == "succeeded"
    assert ((user / "app/job.log").read_text(), (user / "logs/counts").read_text()) == ("ran ran ", "ran\n")
    assert os.listdir(user / "run") == []


def test_a_new_file_that_later_runs_move_aside_gets_its_folder(world, user):
    make_files(user, "dumps/")
    assert propose(world, "f=dumps/db.sql; if [ -f $f ]; then mv $f $f.old; fi; echo > $f")[0] == ["write ~/dumps"]
    world.run()
    assert sorted(os.listdir(user / "dumps")) == ["db.sql", "db.sql.old"]


def test_writes_in_a_branch_that_was_not_taken_are_proposed_or_pointed_out(world, user):
    make_files(user, "state/up", "logs/", "done/", "app/")
    (user / "app/job.sh").write_text("true || date >> ~/logs/error.log; true || date > unknown.log")
    shell = (
        """ls state | grep -q up || echo down >> logs/down.log 2> /dev/null; true || mv "$f" done/; cd app; sh job.sh"""
    )
    words, [note] = propose(world, shell)
    assert words == ["read ~/app/job.sh", "read ~/state", "write ~/logs/down.log"]
    assert "change ~/done, ~/logs/error.log, which" in note
    (user / "state/up").unlink()
    world.run()
    assert (user / "logs/down.log").read_text() == "down\n"


def test_a_task_with_its_own_path_does_not_rely_on_the_approvers(world, user, monkeypatch):
    make_files(user, "bin/")
    (user / "bin/tool").write_text("#!/bin/sh\necho ran >> ~/tool.log\n")
    (user / "bin/tool").chmod(0o755)
    monkeypatch.setenv("PATH", path := f"{user}/bin:/usr/bin:/bin")
    assert propose(world, "tool", env={"PATH": path})[0] == ["read ~/bin/tool", "write ~/tool.log"]
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    world.approve()
    world.run()
    assert (user / "tool.log").read_text() == "ran\nran\n"


def test_many_files_become_their_folder_and_never_the_home(world, user):
    names = [f"docs/{letter}/note" for letter in "abcdefghij"] + [f"note-{letter}" for letter in "abcdefghijklmnop"]
    make_files(user, *names, "one/file")
    assert propose(world, f"cat {' '.join(names)} one/file")[0] == ["read ~/docs", "read ~/note-*", "read ~/one/file"]


def test_a_glob_in_the_home_becomes_a_pattern(world, user):
    make_files(user, "a.log", "private.txt")
    assert propose(world, "cat ~/*.log")[0] == ["read ~/*.log"]
    assert world.run()["status"] == "succeeded"


def test_what_every_run_has_is_left_out(confined):
    shell = """cat /etc/passwd /proc/self/status > /dev/null; t=$(mktemp); echo > $t.1; rm $t $t.1
        echo > "$REMIT_NOTES/n"; echo > "$REMIT_ARTIFACTS/a"
        cache=${XDG_CACHE_HOME:-$HOME/.cache}/t$$; mkdir -p "$cache"; echo > "$cache/$$" """
    assert propose(confined, shell) == ([], ())
    assert confined.run()["status"] == "succeeded"


def test_a_cache_that_it_already_relies_on_is_kept(world, user):
    make_files(user, ".cache/models/weights")
    os.utime(user / ".cache/models/weights", (0, 0))
    assert propose(world, 'cat "${XDG_CACHE_HOME:-$HOME/.cache}/models/weights"')[0] == ["read ~/.cache/models"]
    assert world.run()["status"] == "succeeded"


@pytest.mark.parametrize(("file", "granted"), [("seen", "seen"), ("feed/seen", "feed")])
def test_state_that_a_job_keeps_in_the_cache_goes_on(world, user, file, granted):
    make_files(user, ".cache/other")
    shell = f'S=${{XDG_CACHE_HOME:-$HOME/.cache}}/{file}; mkdir -p "${{S%/*}}"; echo sent >> "$S"'
    assert propose(world, shell)[0] == [f"write ~/.cache/{granted}"]
    assert (world.run()["status"], (user / ".cache" / file).read_text()) == ("succeeded", "sent\nsent\n")


def test_the_end_of_a_command_that_find_runs_is_not_taken_for_a_path(world, user):
    make_files(user, "data/", "out/")
    [note] = propose(world, r"find data -type f -exec cp {} out \;")[1]
    assert note.startswith("It may also change ~/out,")


def test_a_folder_that_the_job_numbers_becomes_the_one_above(world, user):
    make_files(user, "snaps/")
    assert propose(world, "n=$(ls snaps | wc -l); mkdir snaps/s$n")[0] == ["write ~/snaps"]


def test_the_precheck_and_verify_count_and_settings_that_were_only_looked_for(world, user):
    make_files(user, ".toolrc", "feed/new", "checked/file")
    words, _ = propose(
        world, "[ -f .toolrc ]; [ -f .absent ] || true", precheck="cat feed/new", verify="cat checked/file"
    )
    assert words == ["read ~/.toolrc", "read ~/checked/file", "read ~/feed/new"]


def test_sqlite_gets_its_side_files_and_a_query_only_reads(world, user):
    need_program("sqlite3")
    for name in ("written.db", "read.db"):
        with closing(sqlite3.connect(user / name)) as database:
            database.execute("CREATE TABLE t(x)")
    words, _ = propose(world, "sqlite3 read.db 'SELECT * FROM t'; sqlite3 written.db 'CREATE TABLE u(x); DROP TABLE u'")
    assert words == ["read ~/read.db", "write ~/written.db*"]
    assert world.run()["status"] == "succeeded"


def test_a_clean_up_with_nothing_to_do_yet_may_still_write(world, user):
    make_files(user, "downloads/new.pdf", "spool/")
    words, _ = propose(world, "find downloads -mtime +30 -delete; rm -f spool/*.eml; rm -rf build; mkdir build")
    assert words == ["write ~/build*", "write ~/downloads", "write ~/spool"]
    assert world.run()["status"] == "succeeded"


def test_credentials_and_paths_that_were_not_reached_are_pointed_out(world, user):
    make_files(user, ".ssh/id_ed25519", ".ssh/other", "archive/")
    words, notes = propose(world, "cat ~/.ssh/id_ed25519; if false; then cp x ~/archive/; fi")
    assert words == ["read ~/.ssh/id_ed25519"]
    assert "credentials: ~/.ssh." in notes[0] and "names ~/archive," in notes[1]


def test_odd_names_stay_text(world, user):
    make_files(user, "a\nb\x1b[31m/secret.key", os.fsdecode(b"caf\xe9/menu"))
    shell = r"""cat "$(printf 'a\nb\033[31m')/secret.key" "$(printf 'caf\351')/menu" """
    words, [note] = propose(world, shell)
    assert words == ["read ~/a\nb\x1b[31m/secret.key", "read ~/caf*"]
    assert r"~/a\nb\x1b[31m/secret.key" in note
    assert world.run()["status"] == "succeeded"


def test_hosts_keep_their_names_and_ports(world, user):
    need_program("curl")
    with Hook() as first, Hook() as second, socket.socket(socket.AF_UNIX) as service:
        service.bind(f"\0{(name := 'remit-test-' + os.urandom(6).hex())}")
        service.listen()
        connect = f"python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('\\0{name}')\""
        words, _ = propose(world, f"curl -fs http://localhost:{first.port}/; curl -fs {second.url}; {connect}")
        assert words == [f"network 127.0.0.1:{second.port} localhost:{first.port}", f"socket @{name}"]
        assert world.run()["status"] == "succeeded"


def test_a_server_of_its_own_needs_a_port_only_with_landlock(confined, sandbox_name):
    code = "import socket; s = socket.create_server(('127.0.0.1', 0)); socket.create_connection(s.getsockname())"
    assert propose(confined, ["python3", "-c", code])[0] == (["listen 0"] if sandbox_name == "landlock" else [])
    assert confined.run()["status"] == "succeeded"


def test_a_run_that_fails_proposes_nothing(world):
    world.approved(shell="exit 3")
    receipt, learned = learn(world)
    assert (receipt["exit_code"], learned.permissions, learned.obstacle) == (3, None, None)
