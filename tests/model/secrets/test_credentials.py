"""A definition that seems to hold a credential. The values here are made up as the tests run."""

import random
import string

import pytest

from remit.control.tasks import propose
from remit.model.errors import BadInput
from remit.model.secrets.credentials import find_credential, is_credential_variable


def noise(size, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(size).choices(letters, k=size))


@pytest.mark.parametrize(
    "text",
    [
        f"GH_TOKEN=ghp_{noise(36)} gh pr list",
        f"github_pat_{noise(22)}_{noise(59)}",
        f"glpat-{noise(20)}",
        f"sk-ant-api03-{noise(93)}AA",
        f"sk-proj-{noise(74)}T3BlbkFJ{noise(74)}",
        f"?key=AIza{noise(35)}&q=1",
        f"AKIA{noise(16, string.ascii_uppercase)}",
        f"xoxb-{noise(12, string.digits)}-{noise(13, string.digits)}-{noise(24)}",
        f"https://discord.com/api/webhooks/{noise(18, string.digits)}/{noise(68)}",
        f"https://api.telegram.org/bot{noise(10, string.digits)}:AA{noise(33)}/sendMessage",
        f"sk_live_{noise(24)}",
        f"-----BEGIN OPENSSH PRIVATE KEY-----\r\n  {noise(70)}",
        f'"-----BEGIN PRIVATE KEY-----\\n{noise(64)}',
        "psql postgres://app:hunter22@db.test/shop",
        "redis://:hunter22@cache",
        f"curl -H 'Authorization: Bearer {noise(32)}'",
        "PGPASSWORD=hunter2abc9 psql",
        "curl -fsS -u bob:hunter2secret https://host.test",
    ],
    ids=range(18),
)
def test_credentials_are_found(text):
    assert find_credential(f"first\n{text}").line == 2


@pytest.mark.parametrize(
    "text",
    [
        'curl -H "Authorization: Bearer $TOKEN" https://me:${PASSWORD}@host.test https://me:$(cat f)@host.test',
        "Bearer YOUR_ACCESS_TOKEN_GOES_HERE_1, Bearer <token>, the bearer responsibilities-and-duties",
        "postgres://user:password@host postgres://postgres:postgres@localhost https://me:<password>@host",
        f"docker://alpine:3.19.1@sha256:{noise(64, '0123456789abcdef')} git checkout {noise(40, '0123456789abcdef')}",
        "http://host:8080?mail=someone@host.test ssh://git@host:2222/repo https://host:443/@scope/name",
        "grep -r -- '-----BEGIN RSA PRIVATE KEY-----' . ; grep -E 'ghp_[A-Za-z0-9]{36}'",
        f"ghp_{'x' * 36} AKIAIOSFODNN7EXAMPLE task-runner-sk-learn",
        "TOKEN=$(cat f) PGPASSWORD=$PASSWORD2 curl -u bob:$PASS1234",
        "://a:" * 50_000 + "sk-" * 50_000 + "Bearer " * 50_000,
    ],
    ids=range(9),
)
def test_ordinary_text_passes(text):
    assert find_credential(text) is None


@pytest.mark.parametrize("name", ["PGPASSWORD", "api_key", "CLIENT_SECRET", "DEPLOY_TOKEN"])
def test_a_variable_named_as_a_credential(name):
    assert is_credential_variable(name, noise(20))
    assert not is_credential_variable(f"{name}_FILE", noise(20))
    for value in (
        "$OTHER_1234",
        "/run/keys/k1",
        "required",
        "prod-db-secret-v2",
        "changeme123",
        "100000000",
        "op://a/b1",
    ):
        assert not is_credential_variable(name, value)


def test_the_refusal_says_where_and_never_what(world):
    token = f"ghp_{noise(36)}"
    with pytest.raises(BadInput, match=r"remit.yaml:3: job.shell: its line 2 .*GitHub.*remit secret set") as first:
        world.apply_text(f"tasks:\n  job:\n    shell: |\n      true\n      echo {token}\n")
    with pytest.raises(BadInput, match=r"remit.yaml:3: .*remit secret set DB_PASSWORD") as second:
        world.apply_text("defaults:\n  env:\n    DB_PASSWORD: hunter22\ntasks:\n  job: {shell: date}\n")
    with pytest.raises(BadInput, match="remit secret set") as third:
        propose.add_task(world.session, "job", {"shell": "date", "permissions": {"secrets": [token]}})
    said = "".join(each.value.message for each in (first, second, third))
    assert token not in said
    assert "hunter22" not in said
