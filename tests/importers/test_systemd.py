"""Importing systemd's timers with their services."""

import os
from pathlib import Path

import pytest

from remit.control.importing import import_jobs
from remit.home import account_name
from remit.importers import find_format
from remit.importers.systemd.environment import parse_environment_file
from remit.model.errors import BadInput
from tests.importers.conftest import SAMPLES, said
from tests.support.programs import need_program

TIMER = "[Timer]\nOnCalendar=daily\n"


def units(service, timer="OnCalendar=daily", unit=""):
    return f"# /u/job.timer\n[Timer]\n{timer}\n\n# /u/job.service\n[Unit]\n{unit}\n[Service]\nType=oneshot\n{service}\n"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def read(*files):
    return find_format("systemd").read(*files).jobs


def test_the_sample(world, bring):
    backup, mail, report = bring("systemd").jobs
    wanted = {"schedule": "30 2 * * mon-fri", "timezone": "Asia/Tokyo", "jitter": "15m", "timeout": "1h30m"}
    assert (wanted | {"grace": "366d", "limits": {"memory": "2GiB"}}).items() <= backup.keys.items()
    assert backup.keys["description"].startswith("Back up the documents\nImported from systemd")
    assert (backup.name, backup.secrets, backup.keys["env"]["TZ"]) == ("backup", ["RESTIC_PASSWORD"], "UTC")
    assert "After=, OnFailure=, IOSchedulingClass= are not carried over" in said(backup.job)
    assert (mail.keys["schedule"], mail.keys["shell"]) == ("every 5m", ["/opt/mbsync", "-a"])
    assert "OnBootSec= is not carried over" in said(mail.job)
    assert (report.keys["schedule"], report.job.notes) == ("0 9 * * mon#1", [])
    assert world.task("report")["definition"]["overlap"] == "skip"


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\r\n"), ("utf-8", " \n")])
def test_however_it_was_saved(preview, encoding, ending):
    saved = (SAMPLES / "systemd").read_text(encoding="utf-8").replace("\n", ending).encode(encoding)
    assert preview("systemd", saved).manifest == preview("systemd").manifest


def test_commands_get_the_arguments_that_systemd_gives(world, bring):
    service = r"""
Environment="ONE=one" 'TWO=two  two' "QUOTED='a b' c" STAR=* EMPTY=
ExecStartPre=-false
ExecStart=printf [%%s] $ONE $TWO ${TWO} $QUOTED $STAR $EMPTY ${EMPTY} x${ONE}y a$ONE $$ONE ; printf \\n
ExecStart=printf [%%s] / >/dev/null & \; "a \"b\"" \x41\s\303\251 %n %h \
  last
ExecStart=:printf [%%s] $ONE ${ONE}
ExecStartPost=@sh renamed -c 'echo " $0"'
"""
    printed = bring.output(bring.one("systemd", units(service)))
    assert printed == (
        "[one][two][two][two  two][a b][c][*][][xoney][a$ONE][$ONE]\n"
        f'[/][>/dev/null][&][;][a "b"][A é][job.service][{world.root / "user"}][last][$ONE][${{ONE}}] renamed\n'
    )


def test_a_failure_ends_the_commands_but_not_the_cleanup(world, bring):
    service = f"""WorkingDirectory={world.work}
StandardOutput=append:{world.work}/log
SuccessExitStatus=3
UMask=077
ExecStart=sh -c 'echo first >&2; exit 3'
ExecStart=sh -c 'exit 4'
ExecStart=touch never
ExecStopPost=echo $SERVICE_RESULT $EXIT_STATUS"""
    bring.output(bring.one("systemd", units(service)))
    assert (world.outcomes("job"), (world.work / "never").exists()) == (["exit-code"], False)
    assert (world.work / "log").read_text() == "first\nexit-code 4\n"
    assert (world.work / "log").stat().st_mode & 0o777 == 0o600


def test_conditions_skip_a_run_and_assertions_fail_it(world, bring):
    need_program("systemd-analyze")
    unit = (
        "ConditionPathExists=|%h/a\nConditionPathExists=|%h/b\nConditionHost=!no-such-host\nAssertPathExists=!%h/stop"
    )
    bring("systemd", units("ExecCondition=ls go\nExecStart=true", unit=unit))
    world.approve("job")
    for name in ("unrelated", "b", "go", "stop"):
        (world.root / "user" / name).touch()
        world.run("job")
    assert world.outcomes("job") == ["nothing-to-do", "nothing-to-do", "succeeded", "precheck-failed"]


def test_an_environment_file_is_copied_and_its_credentials_become_secrets(world, bring):
    text = "; note\nLANG=en_US.UTF-8\nMODE=two words $HOME\nB2_ID=k9Xv2mQp7Lr4\nDB_PASSWORD='open sesame'\n"
    write(world.work, {"env": text})
    service = f"Environment=MODE=lost\nEnvironmentFile={world.work}/env\nEnvironmentFile=-{world.work}/none\n"
    result = bring.one("systemd", units(service + "ExecStart=sh -c 'echo $MODE; echo \"$0\" | wc -c' ${DB_PASSWORD}"))
    assert result.secrets == ["B2_ID", "DB_PASSWORD"]
    assert "sesame" not in result.proposal.text
    assert bring.output(result) == "two words $HOME\n12\n"
    assert "later change" in said(result.job)


def test_the_syntax_of_an_environment_file():
    text = 'A = b c  \n#B=1\nC="x\\"\\n\ny" \nD=\'$x\\\'\nE=one\\\ntwo\\ \nexport F=1\nG=a"b"\nnothing\nH=\n'
    assert parse_environment_file(text) == {
        "A": "b c",
        "C": 'x"\\n\ny',
        "D": "$x\\",
        "E": "onetwo ",
        "G": 'a"b"',
        "H": "",
    }


@pytest.mark.parametrize(
    ("service", "timer", "words"),
    [
        ("", "OnBootSec=5min", "once after each start"),
        ("", "OnActiveSec=1\nOnUnitInactiveSec=1h", "more often"),
        ("ProtectHome=read-only", "OnCalendar=daily\nPersistent=yes\nRandomizedDelaySec=60", "ProtectHome="),
        ("RemainAfterExit=yes", "OnCalendar=daily", "never started it again"),
        ("EnvironmentFile=/no/such/file", "OnCalendar=daily", "cannot be read"),
        ("Group=no-such-group", "OnCalendar=daily", "in the group"),
        ("LoadCredential=key:/etc/key", "OnCalendar=daily", "credential"),
    ],
)
def test_what_cannot_be_kept_holds_the_job(preview, service, timer, words):
    result = preview.one("systemd", units(f"ExecStart=true\n{service}", timer))
    assert (result.change, result.keys.get("schedule")) == ("created", None)
    assert words in said(result.job)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (units("ExecStart=true\nUser=somebody-else"), "runs as somebody-else"),
        (units("ExecStart=date +%F"), "written %%"),
        (units("ExecStart=echo 'open"), "not closed"),
        (units("ExecStart=./job"), "full path"),
        (units("ExecStart=a\nExecStart="), "has no command"),
        (units("ExecStart=a", "OnCalendar=daily\nOnBootSec="), "names no time"),
        (units("ExecStart=a", "OnCalendar=0 9 * * *"), "not a calendar event"),
        (units("ExecStart=a", "OnCalendar=2020-01-01"), "has passed"),
        (units("ExecStart=a", "OnCalendar=daily\nUnit=all.target"), "only a service"),
        (f"# /u/job.timer\n{TIMER}", "systemctl cat job.timer job.service"),
        (f"# /u/job@.timer\n{TIMER}", "job@INSTANCE.timer"),
    ],
)
def test_a_faulty_timer_is_left_out_with_the_cause(preview, text, words):
    result = preview.one("systemd", text)
    assert result.change == "left out"
    assert words in said(result.job)


def test_times_that_need_two_schedules_become_two_tasks_in_a_pool(bring):
    text = units("ExecStart=true", "OnCalendar=Mon..Fri 22:30\nOnCalendar=Sat,Sun 20:00")
    assert [(each.name, each.keys["pool"]) for each in bring("systemd", text).jobs] == [
        ("job", "job"),
        ("job-2", "job"),
    ]
    assert [each.change for each in bring("systemd", text).jobs] == ["unchanged"] * 2


def test_a_folder_with_drop_ins_templates_and_a_disabled_timer(world):
    folder = world.root / "user" / ".config/systemd/user"
    files = {
        "db-dump@.timer": TIMER,
        "db-dump@.service": "[Service]\nExecStart=/old",
        "db-dump@.service.d/10-command.conf": "[Service]\nExecStart=\nExecStart=/dump %i %I %p %j",
        "db-.service.d/20-all.conf": "[Service]\nEnvironment=A=prefix B=prefix",
        "db-dump@15-main.service.d/30-own.conf": "[Service]\nEnvironment=B=instance",
        "db-dump@15-main.timer.d/notes.txt": "[Timer]\nOnCalendar=hourly",
        "off.timer": TIMER,
        "off.service": "[Service]\nExecStart=/off",
    }
    write(folder, files)
    (folder / "timers.target.wants").mkdir()
    (link := folder / "timers.target.wants/db-dump@15-main.timer").symlink_to(folder / "db-dump@.timer")
    (folder / "masked.timer").symlink_to(os.devnull)
    dump, masked, off = read(folder)
    assert (dump.name, dump.keys["schedule"]) == ("db-dump-15-main", "0 0 * * *")
    assert dump.keys["shell"] == ["/dump", "15-main", "15/main", "db-dump", "dump"]
    assert (dump.keys["env"]["A"], dump.keys["env"]["B"]) == ("prefix", "instance")
    assert ("masked" in said(masked), off.hold_reasons) == (True, ["it was not enabled"])
    assert read(link) == read(folder / "db-dump@.timer") == read(folder / "db-dump@15-main.service") == [dump]
    assert read(folder / "db-dump@other.timer")[0].keys["shell"][1] == "other"
    assert [job.hold_reasons for job in read(folder / "off.timer", folder / "off.service")] == [[]]
    with pytest.raises(BadInput, match=r"no file gone\.timer"):
        read(folder / "gone.timer")


def test_two_files_pasted_together(preview):
    service = "[Unit]\nDescription=Sends it\n[Service]\nExecStart=/usr/bin/python3 /opt/send.py\n"
    for text in (service + "[Unit]\nDescription=Timer\n" + TIMER, TIMER + service):
        result = preview.one("systemd", text)
        assert (result.name, result.keys["description"].splitlines()[0]) == ("send", "Sends it")


def test_a_system_service_starts_in_the_root_folder(bring):
    result = bring.one("systemd", units(f"User={account_name()}\nExecStart=pwd"))
    assert (result.keys["workspace"], bring.output(result)) == ("~", "/\n")


def test_the_timers_that_come_with_the_system(world):
    need_program("systemd-analyze")
    report = import_jobs(
        world.session, "systemd", find_format("systemd").read(Path("/lib/systemd/system")), store=False
    )
    assert "systemd-tmpfiles-clean.timer" in [each.job.place for each in report.jobs]
    for each in report.jobs:
        assert each.change == "created" or any(words in said(each.job) for words in ("runs as", "template", "masked"))
