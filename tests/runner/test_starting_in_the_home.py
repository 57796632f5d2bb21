"""cron starts a job in the home folder, which a confined run may not list."""

import os
import subprocess

import pytest

from remit.model.access.permissions import Permissions
from remit.model.confinement import Confinement
from remit.model.request import Authority
from remit.sandbox.policy.path_rules import PathRules
from remit.sandbox.policy.suggested_paths import suggest_write_path
from tests.runner.receipts import PYTHON, repaired, succeeded, write
from tests.support.learning import learn
from tests.support.programs import need_program

SWEEP = "from pathlib import Path\nfor each in Path.home().glob('*.csv'): each.rename(Path('out', each.name))\n"
PRUNE = """try: from settings import KEEP
except ImportError: KEEP = 1
import glob, os
for each in sorted(glob.glob("backups/*"))[:-KEEP]: os.remove(each)
"""


@pytest.fixture
def ran(confined, home):
    def ran(shell, **permissions):
        return confined.ran(shell=shell, workspace=str(home), permissions=permissions)

    return ran


@pytest.mark.parametrize("more", [[], ["/tmp"]], ids=["with no /tmp", "with the machine's /tmp"])
def test_java_stays_there(ran, home, more):
    source = 'class A { public static void main(String[] a) { System.out.print(new java.io.File("bin").exists()); } }'
    subprocess.run([need_program("javac"), write(home / "bin/A.java", source)], check=True)
    receipt = ran("java -cp ~/bin A", read=["bin"], write=more)
    assert (receipt["status"], receipt["summary"].split()[-1]) == ("succeeded", "true")


@pytest.mark.parametrize("shell", [f"{PYTHON} sweep.py", "mv *.csv out/ 2> /dev/null"])
def test_a_sweep_is_repaired_by_its_own_pattern(confined, ran, home, shell):
    write(home / "sweep.py", SWEEP), write(home / "first.csv", "1"), write(home / "out/old")
    receipt = ran(shell, read=["sweep.py"], write=["out"])
    receipt = repaired(confined, receipt, "--allow-read", home / "*.csv")
    write(home / "second.csv", "2")
    succeeded(repaired(confined, receipt, "--allow-write", home / "*.csv"))
    assert sorted(os.listdir(home / "out")) == ["first.csv", "old", "second.csv"]


@pytest.mark.parametrize(
    ("program", "source"),
    [
        (PYTHON, "import os\nprint(list(os.walk('.')))"),
        (PYTHON, "import json, os\nprint(list(os.walk(os.getcwd())))"),
        ("node", "try { require('fs').readdirSync('.') } catch {}"),
    ],
)
def test_a_script_that_lists_it_is_denied(ran, home, program, source):
    write(home / "job", source)
    receipt = ran(f"{need_program(program)} job", read=["job"])
    assert (receipt["status"], receipt["refusals"]) == ("denied", [{"kind": "read", "target": str(home)}])


def test_a_search_for_packages_is_not_taken_for_the_scripts(ran, home):
    source = (
        "import os, importlib.metadata as m\nlist(m.distributions())\nopen('out/log', 'w').write(*os.listdir('out'))"
    )
    write(home / "job.py", source), os.utime(write(home / "out/log", "yesterday's"), (1, 1))
    succeeded(ran(f"{PYTHON} job.py", read=["job.py"], write=["out"]))
    assert (home / "out/log").read_text() == "log"


@pytest.mark.parametrize("shell", [f"{PYTHON} job.py", f"{PYTHON} - <<EOF\n{PRUNE}EOF", f"{PYTHON} -m job"])
def test_settings_that_a_script_can_do_without_are_not_silently_missed(confined, ran, home, shell):
    write(home / "job.py", PRUNE), write(home / "settings.py", "KEEP = 30")
    for name in "12":
        os.utime(write(home / "backups" / name, "old"), (1, 1))
    receipt = ran(shell, read=["job.py", "settings.py"], write=["backups"])
    assert receipt["status"] == "denied"
    confined.repair(receipt)
    succeeded(confined.run())
    assert sorted(os.listdir(home / "backups")) == ["1", "2"]


@pytest.mark.parametrize(
    ("shell", "job", "settings", "repair"),
    [
        (f"{PYTHON} job", "import configparser\nconfigparser.ConfigParser().read('setup.cfg')", "setup.cfg", ""),
        ("node job", "try { require('./package.json') } catch {}", "package.json", ""),
        ("rg -l . data", "", ".ignore", ""),
        (f"{PYTHON} job", "try: __import__('conf_' + 'prod')\nexcept ImportError: pass", "conf_prod.py", "*"),
    ],
)
def test_settings_that_the_job_relies_on_are_not_incidental(confined, ran, home, shell, job, settings, repair):
    write(home / "job", job), write(home / "data/a", "a"), write(home / settings, "{}" if "json" in settings else "")
    need_program(shell.split()[0])
    succeeded(repaired(confined, ran(shell, read=["job", "data"]), "--allow-read", f"{home / settings}{repair}"))


def test_a_makefiles_wildcard_is_repaired_by_its_pattern(confined, ran, home):
    write(home / "proj/Makefile", "all:\n\t@echo $(wildcard *.txt)\n"), write(home / "notes.txt")
    receipt = ran(f"{need_program('make')} -f proj/Makefile", read=["proj"])
    assert succeeded(repaired(confined, receipt, "--allow-read", home / "*.txt")) == "notes.txt"


def test_a_learned_script_is_told_of_a_module_that_comes_later(world):
    write(
        (home := world.root / "user") / "job.py",
        "import json\ntry: exec('imp' + 'ort later')\nexcept ImportError: pass",
    )
    world.approved(shell=f"{PYTHON} job.py", workspace=str(home))
    learn(world, save=True), world.approve()
    succeeded(world.run())
    write(home / "later.py")
    assert world.run()["refusals"] == [{"kind": "read", "target": str(home / "later.py")}]


@pytest.mark.parametrize("command", ["java bin/L.java", "java -cp bin L"])
def test_a_java_program_that_lists_it_is_denied(ran, home, command):
    source = 'class L { public static void main(String[] a) { new java.io.File(".").list(); } }'
    subprocess.run([need_program("javac"), write(home / "bin/L.java", source)], check=True)
    assert ran(command, read=["bin"])["status"] == "denied"


def test_one_of_a_numbered_series_is_repaired_for_all(confined, ran, home):
    write(home / "snaps/s0/file"), write(home / "scan1.pdf")
    succeeded(repaired(confined, ran("mkdir snaps/s1"), "--allow-write", home / "snaps"))
    succeeded(repaired(confined, ran("echo > scan2.pdf"), "--allow-write", home / "scan*.pdf"))


def test_a_module_that_only_the_error_names_is_repaired(confined, ran, home):
    write(home / "job.py", "exec('imp' + 'ort helper')"), write(home / "helper.py", "print('helped')")
    receipt = ran(f"{PYTHON} job.py", read=["job.py"])
    assert succeeded(repaired(confined, receipt, "--allow-read", home / "helper.py*")) == "helped"


@pytest.mark.parametrize(
    ("shell", "written"),
    [
        (f"{PYTHON} sweep.py", ["*.csv", "out"]),
        ("mv *.csv out/", ["*.csv", "out"]),
        ("gzip *.csv", ["*.csv", "*.csv.gz"]),
        ("cat *.csv; echo done >> first.csv", ["first.csv"]),
    ],
)
def test_what_a_glob_found_is_learned_as_the_glob(world, shell, written):
    write((home := world.root / "user") / "sweep.py", SWEEP), write(home / "first.csv", "1"), write(home / "out/old")
    world.approved(shell=shell, workspace=str(home))
    assert learn(world)[1].permissions.write == tuple(str(home / name) for name in written)


@pytest.mark.parametrize(
    ("name", "pattern"),
    {
        "XX9Avvi5": "XX*",
        "XXjAvvi5": "XX*",
        "ziZPw41l": "zi*",
        "sedAbCdEf": "sed*",
        "tmpab_c1234": "tmp*",
        "tmpa_bc1234.csv": "tmp*",
        "tmp.AbCdEfGh12": "tmp.*",
        ".notes.txt.AbCdEf": ".notes.*",
    }.items(),
)
def test_a_temporary_files_pattern_has_none_of_its_random_letters(tmp_path, name, pattern):
    authority = Authority(Permissions(), os.defpath, (), str(tmp_path))
    path_rules = PathRules(Confinement(authority, str(tmp_path), "/nonexistent", ()))
    assert suggest_write_path(path_rules, str(tmp_path / name), has_random_name=True) == str(tmp_path / pattern)
