"""Crontab lines that are easy to misread, and the names and descriptions of their tasks."""

from datetime import UTC, datetime, timedelta

import pytest
from cronsim import CronSim

from remit.importers.programs import name_after_program
from remit.manifest.writer import to_yaml
from remit.schedule import parse_schedule
from tests.importers.conftest import said


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("*/5 * * * * * * echo hi", "seven time fields"),
        ("*/5 * * * * * echo hi", "`every 5s`"),
        ("0 30 9 * * MON-FRI report", "`30 9 * * mon-fri`"),
        ("0 0 12 * * ? report", "`0 12 * * *`"),
        ("0 15 10 ? * 6#3 2030 report", "Sunday as 1"),
        ("0 15 10 ? * 6L report", "six time fields"),
        ("0 9 * * * 2030-2035 report", "the year"),
        ("0 9 * * * www-data /usr/bin/php job.php", "the user www-data"),
        ("0 9 * * * no-such-user /opt/app/run.sh", "the user no-such-user"),
        ("@daily no-such-user cd /srv && make", "the user no-such-user"),
        ("@daily no-such-user php artisan schedule:run", "the user no-such-user"),
        ("@daily no-such-user MODE=live backup", "the user no-such-user"),
        ("@daily no-such-user test -x /opt/job && /opt/job", "the user no-such-user"),
        ("@daily postgres -n vacuum", "the user postgres"),
        ("@daily git /usr/local/bin/mirror", "the user git"),
    ],
)
def test_a_sixth_column_that_is_no_command_leaves_the_line_out(preview, line, words):
    result = preview.one("crontab", line)
    assert result.change == "left out"
    assert words in said(result.job)


@pytest.mark.parametrize(
    "command",
    [
        *("7z a out.7z in", "2>/dev/null job", "php /var/www/cron.php", "git diff", "cat /usr/bin/env", "nice job"),
        *("rclone sync a b:", "docker exec db dump", "mysql shop < tidy.sql", "backup --all", "tool >/opt/bin/log"),
    ],
)
def test_a_command_is_not_taken_for_a_field_or_a_user(preview, command):
    assert preview.one("crontab", f"0 9 * * * {command}").keys["shell"][-1] == command


def test_a_doubtful_first_word_is_pointed_out(preview):
    assert "If that is a user" in said(preview.one("crontab", "@daily no-such-word /srv/data").job)
    assert "has no user" in said(preview.one("crontab", "@daily find /tmp -delete", system=True).job)


@pytest.mark.parametrize(
    ("days", "schedule"),
    [
        ("*/100,1-7 * MON", "* * mon#1"),
        ("*/32,1-7,15-21 * 5", "* * fri#1,fri#3"),
        ("*/100,8-14 * mon", None),
        ("*/50 * 1-5", None),
        ("1-7 * */7", "1-7 * */7"),
        ("13 * */100,5", "13 * */7,5"),
        ("*/2 * mon", "*/2 * mon"),
        ("1-7 * mon", "1-7 * mon"),
        ("1,*/40 * mon", None),
        ("*/45 */13 *", "1 1 *"),
        ("? * mon", "* * mon"),
    ],
)
def test_the_day_fields_combine_as_in_cron(preview, days, schedule):
    imported = preview.one("crontab", f"0 9 {days} true").keys["schedule"]
    assert schedule is None or imported == f"0 9 {schedule}"
    slot = datetime(2027, 1, 1, tzinfo=UTC)
    cron = CronSim(f"0 9 {days.replace('?', '*')}", slot)
    while slot < datetime(2027, 1, 1, tzinfo=UTC) + timedelta(days=800):
        slot = parse_schedule(imported, "UTC").next_after(slot)
        assert slot == next(cron)


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("$HOME/bin/shot.sh 2>/dev/null", "shot"),
        ('>/dev/null 2>&1 "${HOME}/my jobs/shot.sh"', "shot"),
        ("cd /srv/app && RAILS_ENV=production bundle exec rake db:clean >> log/cron.log", "rake"),
        ("/usr/bin/flock -n /tmp/sync timeout -s KILL 1h nice -n 19 ionice -c2 -n7 rsync -a a b", "rsync"),
        ("flock -w 5 /run/lock/a -c 'cd /srv; ./update.sh'", "update"),
        ("sudo -Hu www-data /usr/bin/php8.2 -d memory_limit=1G -f /var/www/cron.php", "cron"),
        ("/bin/bash -l -c '. ~/.profile; python3.11 -u -m shop.report --all'", "shop-report"),
        ("bash backup.sh -c settings", "backup"),
        ("su - postgres -c 'vacuumdb -a'", "vacuumdb"),
        ("test -x /usr/bin/certbot && perl -e 'sleep int(rand(43200))' && certbot -q renew", "certbot"),
        ('[ "$(date +%u)" = 1 ] && sleep $((RANDOM % 60)); env -u X A=b uv run --with rich digest.py', "digest"),
        ("if ! pgrep -x tunnel >/dev/null; then (java -Xmx1g -jar /opt/tunnel.jar &) ; fi", "tunnel"),
        ("command -v debian-sa1 > /dev/null && debian-sa1 1 1", "debian-sa1"),
        ("echo 'select 1' | sshpass -p abc ssh db | gzip", "ssh"),
        ("$PYTHON $APP/tidy.py", "tidy"),
        ("$BACKUP --all", "backup"),
        ("echo hi > greeting # not this", "echo"),
        ("python3 -c 'import this'", "python3"),
    ],
)
def test_a_task_is_named_for_the_real_program(command, name):
    assert name_after_program(command) == name


@pytest.mark.parametrize(
    ("above", "description"),
    [
        ("# Back up the shop,\n#\n#   5 times a week at night", "Back up the shop,\n5 times a week at night"),
        ("##########\n# --- Reports ---\n##########", "Reports"),
        ("# Edit this file to introduce tasks.\n#\n# m h  dom mon dow   command", ""),
        ("# About something else\n", ""),
        ("# Where mail goes\nMAILTO=", ""),
        ("# The old one\n#0 3 * * * mysqldump -pOldSecret\n# The new one", "The new one"),
        ("# Rotate the API token before it expires", "Rotate the API token before it expires"),
        ("# Red \x1b[31m text", "Red  [31m text"),
    ],
)
def test_the_comment_above_is_the_description(preview, above, description):
    first, second = preview("crontab", f"{above}\n@daily first\n@daily second").jobs
    assert first.keys["description"].rpartition("Imported from")[0].strip() == description
    assert second.keys["description"].startswith("Imported from")


@pytest.mark.parametrize(
    "comment",
    [
        "password: swordfish",
        "the password for the shop is swordfish",
        "log in with token swordfish99 if it fails",
        "was: mysql -pswordfish shop",
        "see https://ada:swordfish@shop.example",
        "ask Ada about swordfish-pie",
        "swordfish0a1b2c3d4e5f",
    ],
)
def test_a_comment_with_a_credential_is_not_kept(preview, comment):
    result = preview.one("crontab", f"PGPASSWORD=swordfish-pie\n# {comment}\n@daily dump")
    assert "swordfish" not in result.proposal.text + said(result.job)
    assert "comment above it" in said(result.job)


def test_a_comment_changes_neither_which_job_a_line_is_nor_an_approved_task(world, bring):
    first, second = bring("crontab", "@daily first\n@daily second").jobs
    world.approve(first.name, enable=True)
    quoted_mark = f"# {first.keys['description']}"
    text = f"# New words\n@daily first\n{quoted_mark}\n@daily second\n# The same again\n@daily second"
    printed = to_yaml(bring("crontab", text, store=False).manifest)
    assert [each.change for each in world.apply_text(printed)].count("unchanged") == 1
    for _ in range(2):
        again = bring("crontab", text).jobs
        assert [each.name for each in again] == [first.name, second.name, None]
        assert again[0].change == "unchanged"
    assert (world.state(first.name)[0], world.task(first.name)["revision"]) == ("enabled", 1)


def test_a_task_that_was_imported_under_another_name_is_found(world, bring):
    line = "# Takes a picture\n0 9 * * * $HOME/bin/shot.sh 2>/dev/null"
    keys = bring.one("crontab", line, store=False).keys | {"description": "Imported from crontab (job 49b1252e7095)."}
    world.apply_text(to_yaml({"tasks": {"null-49b1": keys}}))
    world.approve("null-49b1", enable=True)
    again = bring.one("crontab", line)
    assert (again.name, again.change, world.state(again.name)[0]) == ("null-49b1", "unchanged", "enabled")


def test_a_task_that_was_made_of_a_misread_line_is_pointed_out(world, bring):
    keys = {"description": "Imported from crontab (job e6abecd3df0f).", "shell": "www-data /usr/bin/php job.php"}
    world.apply_text(to_yaml({"tasks": {"misread": keys}}))
    assert "made misread of it" in said(bring.one("crontab", "0 9 * * * www-data /usr/bin/php job.php").job)
