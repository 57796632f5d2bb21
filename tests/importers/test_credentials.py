import subprocess
from dataclasses import replace

import pytest

from remit.control import secrets
from remit.control.approval.approve import GrantTerms, make_offers
from remit.control.approval.review import build_reviews
from remit.importers.credentials import extract_credentials
from remit.model.access.actor import Scope
from tests.importers.conftest import said

VALUE = "k9Xv2mQp7Lr4Zt8Wn3Bc5Hd"


@pytest.mark.parametrize(
    "argv",
    [
        *(
            ["/bin/sh", "-c", script]
            for script in (
                f"API_TOKEN={VALUE} printenv API_TOKEN",
                f'echo "Authorization: Bearer {VALUE}" and',
                f"echo 'Authorization: Bearer {VALUE}' \"it's\"",
                f"""echo "$(echo 'X-Api-Key: {VALUE}')" """,
                f"echo postgres://ada:{VALUE}@db.example/$(echo shop)",
                f"echo mysqldump -uroot -p{VALUE} shop | cat",
                f"echo mysqldump -p'a$ {VALUE};' shop",
                f"echo --password='correct horse {VALUE}' --token {VALUE}x",
                f"echo curl -u ada:{VALUE} 'https://shop.example/?a=1&token={VALUE}'",
                f"echo mysqldump -pAb\\&{VALUE}\\$x db",
                f'echo "token={VALUE}\\$a\\b"',
                f"echo postgres://app:{VALUE}@$PATH/db",
                f"echo hi # it's TOKEN={VALUE}",
                f'echo "https://$PATH/?host=$PATH&token={VALUE}&at=$(echo noon)"',
                f"echo 'https://ada:p@{VALUE}#$x@shop.example/a@b'",
                f'echo "{{\\"password\\": \\"a {VALUE}\\"}}"',
                f"echo curl -u 'ada:a {VALUE}' curl -u {VALUE}: https://shop.example",
            )
        ),
        ["echo", "it's", f"--password={VALUE}", "*"],
        ["echo", f"--password=correct horse {VALUE}"],
        ["env", "sh", "-c", f"PGPASSWORD='{VALUE}' printenv PGPASSWORD"],
    ],
)
def test_a_command_gets_the_same_text_from_its_secrets(argv):
    kept = {}

    def keep(name, value):
        kept[name := f"{name}_{len(kept)}"] = value
        return name

    keys = extract_credentials({"shell": argv, "permissions": {}}, "JOB", keep)
    assert VALUE[:8] not in str(keys)
    assert keys["permissions"]["secrets"] == sorted(kept)
    path = {"PATH": "/usr/bin:/bin"}
    assert subprocess.check_output(keys["shell"], env=path | kept) == subprocess.check_output(argv, env=path)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("@daily pg_dump postgres://app:my_db_pass1@localhost/db", "my_db_pass1"),
        ("@daily DB_PASS=correcthorse /bin/backup", "correcthorse"),
        ("@daily mysqldump -pAb\\&81kdjw28 db", "Ab&81kdjw28"),
        ("@daily AWS_SECRET_ACCESS_KEY=/Jalr0123456789abcdefghij aws s3 ls", "/Jalr0123456789abcdefghij"),
        ("AWS_SECRET_ACCESS_KEY=/Jalr0123456789abcdefghij\n@daily aws s3 ls", "/Jalr0123456789abcdefghij"),
    ],
)
def test_passwords_as_people_choose_them_become_secrets(world, bring, text, value):
    report = bring("crontab", text)
    assert list(secrets.reveal(world.session, report.secrets).values()) == [value]
    assert value[-8:] not in str(report.manifest)


def moved(script):
    values = []
    extract_credentials(
        {"shell": ["sh", "-c", script], "permissions": {}}, "JOB", lambda name, value: values.append(value) or name
    )
    return values


def test_the_credential_is_moved_and_nothing_around_it():
    for script in (
        'curl -H "Authorization: {}" https://a.example',
        "curl -H 'authorization:Bot {}' -H 'Accept: text/plain'",
        'curl -H "Authorization: Bearer "{}',
        'curl -H "X-Auth-Key: {}"',
        "curl -su ada@a.example:{} https://a.example",
        """curl -d '{{"token":"{}","text":"hello"}}'""",
        "git pull https://{}@a.example/x.git",
        "git pull https://x-access-token:{}@a.example/x.git",
        "tool --db-password  {} --quiet",
        "tool --client-secret '{}'",
        "tool --key {}",
        "curl https://a.example/cron.php?key={}\\&job=1",
        "curl 'https://a.example/?sv=1&sig={}'",
        "curl -d hi https://hooks.slack.com/services/{}",
        'curl "https://discord.com/api/webhooks/{}?wait=true"',
        "curl https://hc-ping.com/{}/start",
        "PGPASSWORD={} pg_dump shop",
        "SSHPASS={} sshpass -e ssh -p 222222 host",
        "B2_ACCOUNT_KEY={} restic",
        "mysqldump\t-uroot\t-p{} shop",
        "mongodump -u ada -p {}",
        "redis-cli -a {} save",
        "openssl enc -pass pass:{}",
    ):
        assert moved(script.format(VALUE)) == [VALUE], script
    bot = f"123456789:AA{VALUE}0123456789"
    assert moved(f'curl "https://api.telegram.org/bot{bot}/sendMessage?text=$(date)"') == [bot]


def test_what_only_looks_like_a_credential_stays():
    for script in (
        "mkdir -p /tmp/backups; mysql -u root -p database; psql --no-password database",
        "sort --key=2,2n file; tool --key server1.pem --token-file tokens.txt --bypass=everything",
        'tool --password "$pass" --token $TOKEN ${TOKEN:?is not set} PASSWORD=/run/secrets/db',
        'curl -H "Authorization: Bearer $(cat token)" -u "$USER:$PASS" https://a.example:8080/ada@b.example',
    ):
        assert moved(script) == [], script


def test_a_password_too_short_for_a_secret_is_pointed_out(preview):
    assert "stays in clear" in said(preview.one("crontab", "@daily PGPASSWORD=abc12 pg_dump").job)


def test_a_prompt_is_left_out_for_a_credential_and_not_for_a_word(preview):
    prompts = (f"Post to https://a.example/?key={VALUE}.", f"The password: {VALUE}", "Keep it secret: nothing in Q3.")
    jobs = [{"id": n, "schedule": "0 9 * * *", "payload": {"message": each}} for n, each in enumerate(prompts, 1)]
    assert [each.change for each in preview("openclaw", jobs).jobs] == ["left out", "left out", "created"]


def test_a_secret_that_exists_is_never_replaced(world, bring):
    secrets.put(world.session, "DB_PASSWORD", "the user's own")
    text = f'DB_PASSWORD={VALUE}\nKEY_FILE=/etc/key\n@daily echo "$DB_PASSWORD" | cut -c 1-4'
    report = bring("crontab", text)
    assert report.secrets == ["DB_PASSWORD_2"]
    assert secrets.reveal(world.session, ["DB_PASSWORD"]) == {"DB_PASSWORD": "the user's own"}
    [review] = build_reviews(world.session, make_offers(world.session, None, GrantTerms()))
    assert "DB_PASSWORD_2 to any host. Confine it" in " ".join(review.warnings)
    assert bring.output(report.jobs[0]) == f"{VALUE[:4]}\n"
    again = bring("crontab", text)
    assert (again.secrets, again.jobs[0].change) == ([], "unchanged")


def test_a_secret_with_a_new_value_is_not_displaced(world, bring):
    text = f"@daily fetch --token={VALUE}"
    [name] = bring("crontab", text).secrets
    secrets.put(world.session, name, "a newer value")
    again = bring("crontab", text)
    assert (again.secrets, again.jobs[0].change) == ([], "kept")


@pytest.mark.parametrize(
    "line",
    [
        f"* * * TOKEN={VALUE} run",
        f"61 * * * * run --token={VALUE}",
        f"@daily echo \"`run --token={VALUE} ''`\"",
        f"@daily run --password={VALUE}$USER",
        f"@daily run --password='{VALUE}'and-more",
    ],
)
def test_a_job_that_is_left_out_shows_and_stores_no_credential(world, bring, line):
    result = bring.one("crontab", line)
    assert result.change == "left out"
    assert VALUE.lower() not in (said(result.job) + result.job.name).lower()
    assert secrets.list_secrets(world.session) == []


def test_prompts_descriptions_and_webhooks_give_none_away(bring):
    job = {"name": "a", "schedule": "0 9 * * *", "description": f"Uses API_TOKEN={VALUE}"}
    hook = {"mode": "webhook", "to": f"https://hooks.example/{VALUE}"}
    command = job | {"payload": {"argv": ["true"]}, "delivery": hook}
    turn = job | {"name": "b", "payload": {"message": f"Send Bearer {VALUE}"}}
    report = bring("openclaw", [command, turn])
    assert [each.change for each in report.jobs] == ["created", "left out"]
    assert VALUE.lower() not in str([report.manifest, *(said(each.job) for each in report.jobs)]).lower()


def test_only_one_who_may_set_secrets_makes_them(world, bring):
    writer = replace(world.session, actor=replace(world.session.actor, scopes=frozenset({Scope.WRITE})))
    plain, secret = bring("crontab", f"@daily a\n@daily b --token={VALUE}", session=writer).jobs
    assert (plain.change, secret.change) == ("created", "left out")
    assert "grant.approve" in said(secret.job)
