"""Keys, dumps, the doctor and the service, with the store on PostgreSQL."""

import shutil
import subprocess
import time
from contextlib import closing

import pytest
from standardwebhooks import Webhook

from remit import vault
from remit.control import channels, deliveries, halt, key_check, lifecycle, secrets
from remit.control.webhooks import webhook_secrets
from remit.delivery import load_signing_key
from remit.model.errors import BadInput, Refused
from remit.model.worker import Role
from remit.operations.backups import after_restore, create
from remit.operations.doctor.findings import Installation
from remit.operations.doctor.store import check_store
from remit.operations.open_store import open_home_store, read_database_url
from remit.operations.service import files
from remit.operations.service import install as service
from tests.operations.conftest import stand_ins, system  # noqa: F401
from tests.support.receivers import Hook


def refusal(action, *arguments):
    with pytest.raises(Refused) as caught:
        action(*arguments)
    return caught.value


def doctor(node):
    found = check_store(Installation(node.home), lambda: node.session)
    return "\n".join(f"{each.status}: {each.message} -> {each.fix}" for each in found)


def test_a_node_never_makes_a_second_key(shared):
    other = shared.another_node()
    secrets.put(shared.session, "FIRST", "a-private-value")
    secrets.delete(shared.session, "FIRST")
    assert "copy secrets.key here" in refusal(secrets.put, other.session, "SECOND", "another-value").message
    assert not vault.key_file(other.home).exists()
    assert "failure: The key" in doctor(other) and f"The first was {shared.home.root} on" in doctor(other)
    vault.seal(other.home, "owner", "ITS_OWN", "from its days alone", existing=None)
    assert "does not fit" in refusal(secrets.put, other.session, "SECOND", "another-value").message

    shutil.copy(vault.key_file(shared.home), vault.key_file(other.home))
    secrets.put(other.session, "SECOND", "another-value")
    assert secrets.reveal(shared.session, ["SECOND"]) == {"SECOND": "another-value"}
    assert "ok: This node's key opens the secrets." in doctor(other)

    vault.key_file(shared.home).unlink()  # lost everywhere, and given up as the manual says
    for statement in ("DELETE FROM secrets", "DELETE FROM hooks", "DELETE FROM marks WHERE name = 'secrets-key'"):
        shared.execute(statement)
    secrets.put(shared.session, "THIRD", "a-third-value")


def test_a_webhooks_secret_binds_the_key_too(shared):
    shared.enable_all(job={"webhook": True})
    webhook_secrets.rotate(shared.session, "job")
    assert refusal(webhook_secrets.rotate, shared.another_node().session, "job").code == "secret-key"


def test_every_node_signs_with_one_key(shared):
    other = shared.another_node()
    its_own = load_signing_key(other.home)
    with Hook() as hook:
        for node in (shared, other):
            open_home_store(node.home, shared.url).close()
            node.configure(f'[channels.ops]\nwebhook = "{hook.url}"')
        assert "Copy secrets.key" in refusal(key_check.require_shared_keys, other.store, other.home).message
        assert refusal(channels.send_test_message, other.session, "ops") and "lacks the key that signs" in doctor(other)
        shutil.copy(vault.key_file(shared.home), vault.key_file(other.home))
        for node in (shared, other):
            open_home_store(node.home, shared.url).close()
            channels.send_test_message(node.session, "ops")
    for request in hook.wait_for(2):
        Webhook(deliveries.get_signing_key(shared.session)).verify(request.body, request.headers)
    assert [each.read_text().strip() for each in (other.home.root / "replaced").iterdir()] == [its_own]
    assert refusal(open_home_store, other.home, None).code == "moved"


def dump_of(postgres, url):
    return subprocess.run([postgres.program("pg_dump"), url], check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize("is_in_clear", [False, True])
def test_no_dump_has_the_signing_key(shared, postgres, is_in_clear):
    key = load_signing_key(shared.home)
    if is_in_clear:  # as format 0003 kept it
        shared.execute(f"INSERT INTO marks VALUES ('signing-key', '{key}')")
        (shared.home.root / "webhook.key").unlink()
    open_home_store(shared.home, shared.url).close()
    assert load_signing_key(shared.home) == key and key[6:30] not in dump_of(postgres, shared.url)

    other, third = shared.another_node(), shared.another_node()
    secrets.put(other.session, "FIRST", "under-a-key-of-its-own")
    for node in (shared, third):
        shutil.copy(vault.key_file(other.home), vault.key_file(node.home))
        open_home_store(node.home, shared.url).close()
    assert load_signing_key(third.home) == key


def test_resettling_carries_over_from_the_old_database(shared, postgres):
    shared.enable_all(job={"schedule": "every 1m"}, gone={}, kept={"schedule": "every 1m"})
    secrets.put(shared.session, "TOKEN", "the-value-that-leaked")
    old_url, url = shared.url, postgres.empty_database()
    script = dump_of(postgres, old_url)
    subprocess.run([postgres.program("psql"), url], input=script, text=True, check=True, capture_output=True)
    lifecycle.pause(shared.session, "job")
    lifecycle.delete(shared.session, "gone")
    secrets.put(shared.session, "TOKEN", "the-value-since-then")
    shared.url = url
    node = shared.another_node()
    shutil.copy(vault.key_file(shared.home), vault.key_file(node.home))
    assert refusal(lambda: after_restore.reconcile_postgres(node.session, old_url=url)).code == "same-store"

    carried = after_restore.reconcile_postgres(node.session, old_url=old_url).carried_over
    assert (carried.paused, carried.deleted, halt.get_current(node.session)) == (["job"], ["gone"], None)
    assert (node.state(), node.state("kept")) == (("paused", "requested"), ("enabled", None))
    assert secrets.reveal(node.session, ["TOKEN"]) == {"TOKEN": "the-value-since-then"}


@pytest.mark.parametrize("nothing_ran", [False, True])
def test_a_dump_is_restored_and_replays_nothing(shared, postgres, nothing_ran):
    open_home_store(shared.home, shared.url).close()
    assert "pg_dump" in refusal(create.back_up, shared.session, shared.work / "backup.tar.gz").message
    shared.enable_all(job={"shell": "echo once", "schedule": "every 1m"}, queued={})
    ran, dump, url = shared.run(), shared.work / "remit.dump", postgres.empty_database()
    shared.fire("queued")
    with shared.loop(Role.WORKER):
        subprocess.run([postgres.program("pg_dump"), "--format=custom", f"--file={dump}", shared.url], check=True)
    options = ("--no-owner", "--single-transaction", f"--dbname={url}")
    subprocess.run([postgres.program("pg_restore"), *options, dump], check=True)
    shared.advance(minutes=1)
    shared.url = url
    node = shared.another_node()
    assert refusal(open_home_store, node.home, url).message.endswith("remit resettle")
    if not nothing_ran:
        with closing(open_home_store(node.home, url, allow_restored=True)):
            assert refusal(after_restore.reconcile_postgres, node.session).code == "in-use"

    after_restore.reconcile_postgres(node.session, nothing_ran=nothing_ran)

    open_home_store(node.home, url).close()
    assert halt.lift(node.session) is not nothing_ran
    node.tick()
    after = "succeeded" if nothing_ran else "restored"
    assert (node.outcomes(), node.outcomes("queued"), node.output(ran)) == (["succeeded", after], [after], "once\n")
    assert node.run("queued")["status"] == "succeeded"


def test_the_doctor_looks_at_the_database_and_changes_nothing(shared, postgres, monkeypatch):
    said = doctor(shared)
    assert "has this Remit's format, on PostgreSQL" in said and "fsync off" in said and "clock" not in said
    with monkeypatch.context() as patched:
        patched.setattr(time, "time", lambda real=time.time: real() - 90)
        assert "behind the database's" in doctor(shared)
    for version, words in (("9999", "failure: "), ("0002", "Remit makes no copy")):
        shared.execute(f"UPDATE alembic_version SET version_num = '{version}'")
        assert words in doctor(shared)
    monkeypatch.setenv("REMIT_DATABASE_URL", empty := postgres.empty_database())
    assert "is empty" in doctor(shared)
    assert postgres.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", empty) == []
    monkeypatch.setenv("REMIT_DATABASE_URL", postgres.url("absent").replace("remit@", "remit:hunter2@"))
    assert doctor(shared).startswith("failure: ") and "hunter2" not in doctor(shared)


def test_a_workers_service_gets_the_url_from_a_private_file(shared, system, monkeypatch):  # noqa: F811
    monkeypatch.setenv("REMIT_DATABASE_URL", url := shared.url.replace("remit@", "remit:hunter2@"))
    monkeypatch.setenv("PGSSLMODE", "prefer")
    arguments = files.build_arguments(True, [" GPU", "big,gpu"])
    with shared.another_node().loop(Role.WORKER):  # which is not this node's
        standing = service.install(shared.session, None, arguments)
    unit, kept = files.find_for_home(service.choose_manager(), shared.home).text, shared.home.root / "service.url"
    assert standing.is_worker and "PGSSLMODE" in str(standing.warnings)
    assert 'remit worker "--label=gpu" "--label=big"\n' in unit and f"REMIT_DATABASE_URL_FILE={kept}" in unit
    assert "hunter2" not in unit + str(standing) + str(system.changes())
    assert kept.stat().st_mode & 0o777 == 0o600
    with monkeypatch.context() as patched:
        patched.delenv("REMIT_DATABASE_URL")
        patched.setenv("REMIT_DATABASE_URL_FILE", str(kept))
        assert read_database_url() == url
        service.install(shared.session, None, arguments)
        assert "restart" not in str(system.changes())
        patched.setenv("REMIT_DATABASE_URL_FILE", "/etc/remit.url")
        with pytest.raises(BadInput, match="which runs may read"):
            read_database_url()
        patched.setenv("REMIT_DATABASE_URL_FILE", url)
        with pytest.raises(BadInput, match=r"^The file that REMIT_DATABASE_URL_FILE names cannot be read: [\w ]+\.$"):
            read_database_url()
    monkeypatch.setenv("REMIT_DATABASE_URL", shared.url)
    service.install(shared.session, None, arguments)
    assert "restart" in str(system.changes())
    service.uninstall(shared.home)
    assert not kept.exists()
    for wrong in ((False, ["gpu"]), (True, ["two words"])):
        with pytest.raises(BadInput):
            files.build_arguments(*wrong)
