import pytest

from remit.home import account_name
from remit.model.errors import BadInput
from tests.importers.conftest import SAMPLES, said


def test_the_sample_becomes_drafts_that_ask_for_what_cron_gave(world, bring):
    world.configure('[channels.mail-ops-example-com]\nwebhook = "https://hooks.example/mail"')
    jobs = bring("crontab").jobs
    assert [each.name[:-5] for each in jobs] == ["health", "tar", "psql", "mail", "tunnel"]
    assert {world.state(each.name)[0] for each in jobs} == {"draft"}
    health, tar, psql, _, tunnel = (world.task(each.name)["definition"] for each in jobs)
    assert (health["permissions"]["unconfined"], health["timeout"], health["overlap"]) == (True, "none", "allow")
    assert health["notify"] == {"to": ["mail-ops-example-com"], "when": "report", "after": 1}
    assert tar["shell"] == ["/bin/bash", "-c", "tar -czf backup-$(date +%F).tgz shop # weekly"]
    assert (tar["timezone"], psql["timezone"]) == ("UTC", "Europe/Berlin")
    assert "notify" not in psql
    assert "schedule" not in tunnel
    assert "@reboot" in said(jobs[-1].job)


def test_a_command_runs_as_under_cron(world, bring):
    text = """A = ' x=1 '\nB=""\n@daily false; echo "$PWD $PATH $LOGNAME [$A][$B] 5\\%"; cat%one\\%%two\\x\nA=later\n"""
    printed = bring.output(bring.one("crontab", text))
    assert printed == f"{world.root / 'user'} /usr/bin:/bin {account_name()} [ x=1 ][] 5%\none%\ntwo\\x\n"


def test_home_is_the_folder(world, bring):
    assert bring.output(bring.one("crontab", f"HOME={world.work}\n@daily pwd")) == f"{world.work}\n"


@pytest.mark.parametrize(
    ("written", "schedule", "note"),
    [
        ("05\t09  * * 7", "05 09 * * 7", ""),
        ("-0 0 * Jan MON-Fri", "0 0 * jan mon-fri", ""),
        ("@Weekly", "@weekly", ""),
        ("*/90 * * * *", "0 * * * *", "always meant minute 0"),
        ("7~7 3 * * *", "7 3 * * *", "random minute"),
        ("0 0 31 2 *", None, ""),
        ("0 0 * * fri-mon", None, "backwards"),
    ],
)
def test_times(preview, written, schedule, note):
    result = preview.one("crontab", f"{written} true")
    assert (result.change, result.keys.get("schedule")) == ("created", schedule)
    assert note in said(result.job)


def test_a_random_time_is_chosen_once(bring):
    first, second = (bring.one("crontab", "6~15 * * * * true") for _ in range(2))
    assert 6 <= int(first.keys["schedule"].split()[0]) <= 15
    assert second.change == "unchanged"


def test_each_bad_line_is_listed_and_hides_no_other(bring):
    lines = [b"61 * * * * a", b"* * * b", b"# caf\xe9", b"@daily caf\xe9", b"@daily ok", b"@daily ok", b"@often c"]
    jobs = bring("crontab", b"\n".join([*lines, b"CRON_TZ=Mars", b"@daily d"])).jobs
    expected = ["minute field", "neither", "UTF-8", "", "repeats line 5", "shorthand", "not a time zone"]
    assert [each.job.place for each in jobs] == [f"line {number}" for number in (1, 2, 4, 5, 6, 7, 9)]
    for each, words in zip(jobs, expected, strict=True):
        assert words in said(each.job)
        assert each.change == ("left out" if words else "created")


def test_what_differs_is_said(preview):
    found = preview.read("crontab", "RANDOM_DELAY=5\nPATH=$PATH:/opt/bin\nMAILTO=a@b.example\n@daily -n serve &")
    assert [note.place for note in found.notes] == ["line 1", "line 2"]
    assert found.jobs[0].keys["env"]["PATH"] == "/opt/bin"
    assert found.jobs[0].keys["notify"] == {"when": "failure"}
    assert "background" in said(found.jobs[0])


def test_the_user_column(preview):
    text = f"@daily {account_name()} ours\n@daily somebody-else theirs\n@daily /bin/no-user"
    ours, theirs, neither = preview("crontab", text, system=True).jobs
    assert ours.keys["shell"][-1] == "ours"
    assert (theirs.change, neither.change) == ("left out", "left out")
    assert "runs as somebody-else" in said(theirs.job)
    assert "--system" in said(preview.one("crontab", "@daily root run-parts /etc/cron.daily").job)


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8-sig", "\r\n"), ("utf-8", " \r\n"), ("utf-8", "\r")])
def test_however_it_was_saved(preview, encoding, ending):
    saved = (SAMPLES / "crontab").read_text(encoding="utf-8").replace("\n", ending).encode(encoding)
    assert preview("crontab", saved).manifest == preview("crontab").manifest


def test_utf_16_is_named_as_the_cause(preview):
    jobs = preview("crontab", "A=b\n@daily a\n".encode("utf-16")).jobs
    assert all("Save the file as UTF-8" in said(each.job) for each in jobs)


def test_limits(preview, monkeypatch):
    monkeypatch.setattr("remit.importers.job.MAX_JOBS", 2)
    monkeypatch.setattr("remit.importers.parse_json.MAX_FILE_BYTES", 5000)
    variables = "".join(f"V{number}=1\n" for number in range(300))
    cases = {"@daily a\n" * 3: "more than 2 jobs", "#" * 5001: "larger", variables: "variables", "# none": "no jobs"}
    for text, words in cases.items():
        with pytest.raises(BadInput, match=words):
            preview("crontab", text)
