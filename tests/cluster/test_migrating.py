"""A newer Remit meets a store that older nodes share."""

import pytest

from remit.control.queries import inspect
from remit.model.errors import Refused
from remit.model.worker import Role, Worker
from remit.operations.migrate import migrate
from remit.operations.open_store import open_home_store
from remit.store import migrations, schema

NEXT = f"""
from alembic import op
revision, down_revision = "9000", "{schema.VERSION}"
def upgrade():
    op.execute("CREATE TABLE novelties (name text)")
"""


@pytest.fixture
def newer(shared, tmp_path, monkeypatch):
    """From here on, what opens the store has one more migration."""
    (folder := tmp_path / "versions").mkdir()
    (folder / "9000.py").write_text(NEXT)
    config = migrations._config()
    config.set_main_option("path_separator", "newline")
    config.set_main_option("version_locations", f"{migrations.__path__[0]}/versions\n{folder}")
    monkeypatch.setattr(migrations, "_config", lambda: config)
    for module in ("store.errors", "store.postgres_setup", "operations.migrate"):
        monkeypatch.setattr(f"remit.{module}.VERSION", "9000")


def upgrade(world, *, agreed=True):
    return migrate(world.home, world.url, world.session.actor, lambda _: agreed)


def refusal(action, *arguments, **options):
    with pytest.raises(Refused) as caught:
        action(*arguments, **options)
    return caught.value


def test_it_is_upgraded_only_when_asked_and_alone(shared, newer, postgres):
    shared.approved()
    assert refusal(open_home_store, shared.home, shared.url).message.endswith("pg_dump, and then: remit migrate")
    assert refusal(upgrade, shared, agreed=False).code == "declined"
    assert refusal(upgrade, shared).code == "in-use"

    with shared.store.write() as tx:
        tx.workers.register(Worker("cut off", Role.WORKER, 0, lease=600))
    shared.store.backend.engine.dispose()
    assert refusal(upgrade, shared).code == "in-use"
    assert postgres.execute("SELECT version_num FROM alembic_version", shared.url) == [(schema.VERSION,)]

    postgres.execute("UPDATE procrastinate_workers SET last_heartbeat = now() - interval '601 s'", shared.url)
    assert [upgrade(shared).was for _ in range(2)] == [schema.VERSION, None]
    open_home_store(shared.home, shared.url).close()
    assert (shared.execute("SELECT * FROM novelties"), shared.state()) == ([], ("ready", None))
    [change] = inspect.list_changes(shared.session, None, 1)
    assert (change.action, change.actor) == ("migrated", "tester")


@pytest.mark.postgres
def test_the_command(remit, postgres):
    assert remit.json("migrate")["was"] is None
    assert remit.json("migrate", env={"REMIT_DATABASE_URL": ""}, expect=3)["error"]["code"] == "not-shared"
    postgres.execute("UPDATE alembic_version SET version_num = '0002'", remit.url)
    assert remit.json("migrate", expect=3)["error"]["code"] == "needs-yes"
