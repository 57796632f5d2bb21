"""An exit status of 0 is a success only if the run was not kept from its work."""

import os

import pytest

from remit.control.approval.approve import GrantTerms, approve, make_offers
from remit.model.fast_dataclass import fast_replace
from remit.model.outcome import Refusal
from remit.model.refusals import identify_refusal
from tests.runner.receipts import PYTHON, python, refused, repaired, succeeded, write
from tests.support.programs import need_program

QUIET_WRITE = "{ date > ../outside/stamp; } 2> /dev/null || true"


@pytest.mark.parametrize(
    ("script", "kind", "target"),
    [
        (QUIET_WRITE, "write", "stamp"),
        ("rm -f ../outside/file 2> /dev/null || true", "write", "file"),
        ("rm -f ../outside/*", "read", ""),
        ("n=$(cat ../outside/file 2> /dev/null || echo 0)", "read", "file"),
        (python("import glob; glob.glob('../outside/*')"), "read", ""),
    ],
)
def test_a_command_that_goes_on_after_a_refusal_is_denied(confined, script, kind, target):
    receipt = confined.ran(shell=script)
    assert (receipt["status"], receipt["exit_code"]) == ("denied", 0)
    assert refused(receipt) == [(kind, str(confined.outside / target))]
    assert confined.notices() == ["failure"]


def test_the_owner_can_accept_a_refusal(confined):
    receipt = confined.ran(shell=QUIET_WRITE)
    confined.repair({"repair": receipt["message"].split("`")[1]})
    receipt = confined.run()
    assert (receipt["status"], receipt["repair"]) == ("succeeded", None)
    assert confined.notices() == ["failure", "recovery"]
    assert not (confined.outside / "stamp").exists()


def test_accepting_one_refusal_accepts_no_other(confined):
    confined.ran(shell=f"{QUIET_WRITE}; touch stamp || true")
    confined.repair({"repair": f"remit approve job --ignore {confined.outside}"})
    assert repaired(confined, confined.run(), "--allow-write", confined.work)["status"] == "succeeded"


def test_verify_has_the_last_word(confined):
    assert confined.ran(shell=QUIET_WRITE, verify="true")["status"] == "succeeded"
    assert confined.ran(shell=QUIET_WRITE, verify="test -e ../outside/stamp")["status"] == "denied"


def test_what_a_successful_run_of_the_grant_has_met_stays_accepted(confined):
    grant = confined.approved(confined=True, shell=QUIET_WRITE).grant
    with confined.store.write() as tx:
        tx.grants.add_tolerated_refusals(grant.id, [identify_refusal(Refusal("write", f"{confined.outside}/stamp"))])
    assert confined.run()["status"] == "succeeded"


def test_caches_and_name_lookups_are_incidental(confined):
    write(confined.work / "module.py")
    script = f"{PYTHON} -c 'import module, getpass; getpass.getuser()'; id > /dev/null"
    succeeded(confined.ran(shell=script))
    receipt = confined.ran(shell="mkdir -p ~/.cache/tool 2> /dev/null || true")
    assert (receipt["status"], len(receipt["refusals"])) == ("succeeded", 1)


@pytest.mark.parametrize(
    "source",
    [
        "glob.glob(home + '/*.json')",
        "open(home + '/state.json')",
        "open(home + '/.cache/job/state', 'w')",
        "os.remove(home + '/.cache/job/state')",
    ],
)
def test_what_a_script_does_in_the_home_is_not_incidental(confined, home, source):
    for name in ("state.json", ".cache/job/state", "stray.py"):
        write(home / name)
    script = f"import glob, os\nhome = os.environ['HOME']\ntry: {source}\nexcept OSError: pass"
    write(home / "work/job.py", script)
    assert confined.ran(shell=f"{PYTHON} job.py", workspace=str(home / "work"))["status"] == "denied"


@pytest.mark.parametrize(
    "arguments",
    [
        "-m json.tool work/in.json",
        "-W ignore -umjson.tool work/in.json",
        "-c 'import json, sys; print(json.load(open(sys.argv[1])))' work/in.json",
        "- work/in.json < work/job.py",
    ],
)
def test_python_that_starts_in_the_home_may_search_it_for_modules_whatever_files_it_is_given(confined, home, arguments):
    write(home / "work/in.json", "[7]")
    write(home / "work/job.py", "import json, sys; print(json.load(open(sys.argv[1])))")
    receipt = confined.ran(shell=f"{PYTHON} {arguments}", workspace=str(home), permissions={"read": ["work"]})
    assert (receipt["status"], "7" in receipt["summary"]) == ("succeeded", True)


def test_a_data_file_in_the_home_does_not_excuse_a_search_of_it(confined, home):
    write(home / "in.json")
    write(home / "work/job.py", "import glob; print(glob.glob('*.json'))")
    keys = {"workspace": str(home), "permissions": {"read": ["work"]}}
    assert confined.ran(shell=f"{PYTHON} -X utf8 work/job.py in.json", **keys)["status"] == "denied"


def test_common_settings_and_the_root_of_a_project_are_incidental(confined, home):
    for name in (".netrc", "package.json", "pyproject.toml"):
        write(home / name)
    source = "for name in '.netrc', 'package.json', 'pyproject.toml':\n try: open(f'../{name}')\n except OSError: pass"
    write(home / "work/library.py", source), write(home / "work/job.py", "import library")
    receipt = confined.ran(shell=f"{PYTHON} job.py", workspace=str(home / "work"))
    assert (receipt["status"], len(receipt["refusals"])) == ("succeeded", 3)


def test_a_folder_that_python_searches_for_modules_is_incidental(confined):
    write(confined.outside / "module.py")
    receipt = confined.ran(shell=f"{PYTHON} -c 'import json'", env={"PYTHONPATH": str(confined.outside)})
    assert (receipt["status"], refused(receipt)) == ("succeeded", [("read", str(confined.outside))])


def test_a_script_that_goes_on_after_a_refusal_loses_nothing(confined, home):
    for name in ("a.csv", "log", "latest"):
        os.utime(write(confined.work / "data" / name, name), (1, 1))
    script = (
        "touch data/lock; cp data/* ~/archive/; rm data/a.csv data/lock; : > data/log; mv data/log data/latest; true"
    )
    write(confined.work / "archive.sh", script.replace(": >", "true >"))
    (home / "archive").mkdir()
    receipt = confined.ran(shell="sh archive.sh", permissions={"write": ["data"]})
    assert {each.name: each.read_text() for each in (confined.work / "data").iterdir()} == {
        name: name for name in ("a.csv", "log", "latest")
    }
    assert "kept it from removing or overwriting" in receipt["warnings"][0]
    succeeded(repaired(confined, receipt, "--allow-write", home / "archive"))
    assert os.listdir(confined.work / "data") == ["latest"]


@pytest.mark.parametrize(
    ("script", "code", "said"),
    [
        ("false | cat; echo on", 1, None),
        ("x=$(sh -c 'exit 3' | cat); echo on", 3, None),
        ("false | cat || echo handled", 0, "handled"),
        ("yes | head -1", 0, "y"),
        ("yes 2>&1 | cat | head -1 && echo on", 0, "y\non"),
        ("if yes | grep -q y; then echo found; fi", 0, "found"),
        ("x=$(while :; do echo y; done | head -1); echo $x", 0, "y"),
        ("true && cat <<END | tr a b\na $(yes | head -1)\nEND", 0, "b y"),
        ("sh -c 'exit 4' || echo $? | cat", 0, "4"),
        ("case a in a|b) echo 'x|y';; esac", 0, "x|y"),
        ("echo 'é' | cat; yes | head -1", 0, "é\ny"),
    ],
)
def test_a_pipeline_fails_with_any_stage_that_has_not_just_lost_its_reader(world, script, code, said):
    need_program("bash")
    world.approved(shell=script)
    assert ((receipt := world.run())["exit_code"], receipt["summary"]) == (code, said)


def test_a_script_prints_the_same_with_a_pipeline_and_without(world):
    world.approved(shell=r'echo "a\tb"')
    plain = world.run()["summary"]
    world.approved(shell=r'echo "a\tb" | cat')
    assert world.run()["summary"] == plain


def test_a_grant_that_pins_no_shell_runs_as_it_was_reviewed(world):
    world.apply(job={"shell": "false | cat", "permissions": {"unconfined": True}})
    [offer] = make_offers(world.session, ["job"], GrantTerms())
    approve(
        world.session, [fast_replace(offer, authority=fast_replace(offer.authority, pipeline_shell=()))], enable=False
    )
    assert world.run()["status"] == "succeeded"
    world.approve()
    assert world.run()["status"] == "failed"


@pytest.mark.parametrize(
    ("precheck", "reason"),
    [
        ("cat /no/such/feed", "precheck-failed"),
        (python("raise RuntimeError('boom')"), "precheck-failed"),
        ("cat /no/such/feed | grep new", "precheck-failed"),
        ("echo no new mail; exit 1", "nothing-to-do"),
        ("echo old | grep new", "nothing-to-do"),
        ("echo looking >&2", None),
    ],
)
def test_a_precheck_that_exits_1_with_an_error_has_failed(world, precheck, reason):
    world.approved(precheck=precheck)
    assert world.run()["reason"] == reason
    assert world.notices() == (["failure"] if reason == "precheck-failed" else [])
