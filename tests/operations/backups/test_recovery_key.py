"""A backup gives up no credential without the recovery key, and everything with it."""

import gzip
import os
import re
import shutil
import stat

import pytest

from remit import vault
from remit.config import Config
from remit.config.redaction import redact_config
from remit.control import deliveries, secrets
from remit.control.queries import inspect
from remit.control.webhooks import webhook_secrets
from remit.model.errors import BadInput, Refused
from remit.model.secrets.recovery_key import RecoveryKey, find_recovery_keys
from remit.operations.backups import recovery_keys
from remit.operations.backups.create import back_up
from remit.operations.backups.restore import LostSecrets, restore
from remit.operations.doctor.findings import Installation
from remit.operations.doctor.store import check_store
from remit.runfiles.locks import folder_lock
from tests.operations.backups.test_backups import OLD_FORMAT, put_back, reopen
from tests.support.in_process import commands
from tests.support.terminal import at_terminal

KEY = r"REMIT(?:-[A-Z2-7]{5}){8}"
CONFIG = """
# It used to be https://chat.example/hook/hush-comment
[scheduler]
heartbeat = "https://ping.example/hush-heartbeat"
[budget]
day = 7
[channels.ops]
webhook = "https://chat.example/hook/hush-channel"
[channels.mail]
url = "mailtos://me:hush-mail@mail.example?to=${TO}"
[channels.safe]
url = "ntfys://ntfy.example/${TOPIC}"
[providers.proxy]
url = "https://me:hush-provider@proxy.example/v1"
key_variable = "PROXY_KEY"
[servers.tracker]
command = ["tracker", "--api-key", "hush-flag", "--token=hush-joined", "--quiet"]
env = {TRACKER_TOKEN = "hush-env", LEVEL = "debug"}
[servers.remote]
url = "https://tools.example/mcp?key=hush-query"
[agents.mine]
command = ["true"]
apis = ["openai-chat"]
env = {OTHER_API_KEY = "hush-agent", MODEL_KEY = "{{key}}"}
files = {".mine/settings.json" = '{"password": "hush-file"}'}
"""


@pytest.fixture
def backup(world):
    world.configure(CONFIG)
    world.enable_all(job={"webhook": True}, agent={"prompt": "Look.", "agent": "mine", "model": "proxy:any"})
    secrets.put(world.session, "TOKEN", "hush-secret-value")
    world.hook, world.signing_key = (
        webhook_secrets.rotate(world.session, "job").secret,
        deliveries.get_signing_key(world.session),
    )
    back_up(world.session, path := world.root / "backup.tar.gz")
    world.key = recovery_keys.reveal_key(world.session).text
    return path


def elsewhere(world, file, **options):
    """Restores into an empty home."""
    world.store.close()
    shutil.rmtree(world.home.root)
    done = restore(world.home, world.session.actor, file, lambda _: True, world.store.clock, **options)
    reopen(world)
    return done


def assert_whole(world, done):
    assert done.lost == LostSecrets() and world.home.config.read_text().strip() == CONFIG.strip()
    assert secrets.reveal(world.session, ["TOKEN"]) == {"TOKEN": "hush-secret-value"}
    assert (
        webhook_secrets.reveal_secret(world.home, webhook_secrets.describe(world.session, "job").stored) == world.hook
    )
    assert deliveries.get_signing_key(world.session) == world.signing_key
    assert inspect.get_task(world.session, "agent").task.grant.authority.agent.env["OTHER_API_KEY"] == "hush-agent"
    assert stat.S_IMODE(vault.key_file(world.home).stat().st_mode) == 0o600


def test_no_credential_can_be_read_in_a_backup(world, backup):
    content = gzip.decompress(backup.read_bytes()).decode(errors="replace")
    keys = (vault.key_file(world.home).read_text().strip(), world.signing_key[6:], world.hook[6:], world.key[6:])
    assert re.findall(r"hush-\w+", content) == [] and [key for key in keys if key in content] == []


def test_the_same_home_needs_nothing_even_after_a_new_key(world, backup):
    assert recovery_keys.reveal_key(world.session, new=True).text != world.key
    for name in ("secrets.key", "webhook.key", "config.toml"):
        (world.home.root / name).unlink()
    assert_whole(world, put_back(world, backup))


def test_another_home_needs_the_key_once_and_then_backs_up_with_it(world, backup):
    assert_whole(world, elsewhere(world, backup, ask_for_key=lambda: world.key.lower()))
    assert_whole(world, put_back(world, backup))
    assert back_up(world.session, backup, replace=True).is_key_shown
    assert_whole(world, elsewhere(world, backup, recovery_key=world.key))


def test_without_the_key_all_else_comes_back_and_can_be_set_again(world, backup):
    lost = elsewhere(world, backup).lost
    assert (lost.secrets, lost.webhooks, lost.signing_key) == (["TOKEN"], ["job"], True)
    config = Config.load(world.home)
    assert (config.budget.day, config.channels["safe"].url) == (7, "ntfys://ntfy.example/${TOPIC}")
    assert config.servers["tracker"].env["LEVEL"] == "debug" and config.agents["mine"].env["MODEL_KEY"] == "{{key}}"
    [name] = config.channels["ops"].secret_names
    assert f"channels.ops.webhook (type: remit secret set {name})" in lost.settings
    assert {"scheduler.heartbeat", "providers.proxy.url", "servers.tracker.command"} < set(lost.settings)
    assert inspect.list_task_names(world.session) == ["agent", "job"]

    world.store.close()
    again = restore(world.home, world.session.actor, backup, lambda _: True, world.store.clock, recovery_key=world.key)
    reopen(world)
    assert_whole(world, again)

    elsewhere(world, backup)
    secrets.put(world.session, "TOKEN", "a-value-set-again")
    assert webhook_secrets.rotate(world.session, "job", only_first=True).secret


def test_a_wrong_key_changes_nothing(world, backup):
    world.store.close()
    slip = world.key[:-1] + ("A" if world.key[-1] != "A" else "B")
    for typed, code in ((RecoveryKey(bytes(20)).text, "wrong"), (slip, "bad"), ("", "bad"), ("\0é" * 999, "bad")):
        with pytest.raises(BadInput) as caught:
            restore(world.home, world.session.actor, backup, pytest.fail, recovery_key=typed)
        assert caught.value.code == f"{code}-recovery-key"
    assert not (world.home.root / "replaced").exists()


def test_a_key_is_found_however_it_is_pasted():
    text = (key := RecoveryKey(b"\x72\x1c" * 10)).text
    assert "O" in text and "I" in text
    for pasted in (
        f"\ufeffRecovery key: \u201c{text}\u201d.\r\n",
        text.lower().replace("-", " "),
        text.removeprefix("REMIT-").replace("-", ""),
        text.replace("-", "\u2013\u200b\n> "),
        text.replace("O", "0").replace("I", "1"),
        f'{{"recovery_key": "{text}"}}',
    ):
        assert find_recovery_keys(pasted) == [key], pasted


def test_a_config_is_kept_as_it_is_unless_it_has_a_credential():
    plain = b'# Mine.\n[providers.local]\nurl = "http://127.0.0.1:8000/v1"\n[channels.a]\nwebhook = "${URL}"\n'
    assert redact_config(plain) == (plain, [])
    assert b"hush" not in redact_config(plain + b"# token = hush\n").content
    assert redact_config(b'[channels.a\nwebhook = "hush"').content is None


def test_what_a_killed_backup_left_is_removed_and_a_live_ones_is_not(world):
    for name in ("dead", "live", "mine"):
        (folder := world.root / f".remit-backup-{name}").mkdir()
        (folder / ("letter.txt" if name == "mine" else "draft")).touch()
    with folder_lock(world.root / ".remit-backup-live"):
        back_up(world.session, world.root / "backup.tar.gz")
    assert sorted(path.name[14:] for path in world.root.glob(".remit-backup-*")) == ["live", "mine"]


def fixes(world):
    return [each.fix for each in check_store(Installation(world.home), lambda: world.session) if each.fix]


def test_doctor_names_a_released_backup_until_it_is_replaced(world):
    shutil.copy(OLD_FORMAT / "0003-backup.tar.gz", file := world.root / "déjà.tar.gz")
    with world.store.write() as tx:
        world.session.audit_change(tx, "backed-up", file=ascii(str(file))[1:-1])
    assert "delete those" in fixes(world)[0]
    recovery_keys.reveal_key(world.session)
    back_up(world.session, file, replace=True)
    assert fixes(world) == []


def test_restoring_a_released_backup_warns_of_its_keys_and_doctor_goes_on_doing_so(world):
    shutil.copy(OLD_FORMAT / "0003-backup.tar.gz", file := world.root / "old.tar.gz")
    assert "in clear" in put_back(world, file).preview.warnings[-1]
    assert "delete those" in fixes(world)[-1]


def test_an_unattended_backup_never_prints_the_key_and_doctor_asks_for_it(world, monkeypatch, capsys):
    remit, file = commands(capsys), world.root / "backup.tar.gz"
    monkeypatch.setattr("remit.cli.commands.upkeep.backup.open_session", lambda: world.session)
    secrets.put(world.session, "TOKEN", "hush-secret-value")
    said = remit(f"backup {file}")
    assert "remit recovery-key" in said and not re.search(KEY, said)
    assert fixes(world)[0].endswith("remit recovery-key")
    with monkeypatch.context() as patched, pytest.raises(Refused, match="transcript"):
        patched.setenv("REMIT_RUN_ID", "a-run")
        remit("recovery-key")
    (saved := world.root / "key.txt").write_text(remit("recovery-key"), encoding="utf-16")
    assert fixes(world) == [] and "recovery" not in remit(f"backup {file} --yes").replace(str(file), "")
    assert stat.S_IMODE(os.stat(world.home.root / "recovery.key").st_mode) == 0o600

    monkeypatch.setenv("REMIT_HOME", str(world.root / "new-home"))
    assert "remit secret set TOKEN" in remit(f"restore {file} --yes")
    assert remit(f"restore {file} --yes --json --recovery-key-file {saved}")["lost"]["secrets"] == []
    with pytest.raises(BadInput) as caught:
        remit(f"restore {file} --recovery-key-file {recovery_keys.reveal_key(world.session).text}")
    assert not re.search(KEY, caught.value.message)


def test_a_person_at_a_terminal_is_shown_the_key(remit):
    status, shown = at_terminal(remit, "backup", remit.root / "backup.tar.gz")
    assert status == 0 and re.search(KEY, shown)[0] == remit("recovery-key").stdout.strip()
