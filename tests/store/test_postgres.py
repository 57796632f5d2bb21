"""What is particular to a store on PostgreSQL."""

import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from remit.model.errors import BadInput, Refused
from remit.store import Store, StoreUnavailable, schema

pytestmark = pytest.mark.postgres


def refusal(tmp_path, url, kind=Refused):
    with pytest.raises(kind) as raised:
        Store(tmp_path / "remit.db", "owner", url=url)
    return raised.value


def test_migrations_build_the_schema(world):
    ours = {"include_name": lambda name, kind, _: kind != "table" or not name.startswith("procrastinate_")}
    with world.store.backend.begin("read") as (connection, _):
        found = compare_metadata(
            MigrationContext.configure(connection, opts=ours | {"compare_type": False}), schema.metadata
        )
    assert found == []
    assert not world.home.database.exists()


def test_first_uses_at_once_make_one_store(postgres, tmp_path):
    url, owners = postgres.empty_database(), []

    def first_use(name):
        with closing(Store(tmp_path / "remit.db", name, url=url)) as store, store.read() as tx:
            owners.append([person.name for person in tx.owners.list_all()])

    racers = [threading.Thread(target=first_use, args=(name,)) for name in "abc"]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, racers))
    assert owners in ([[name]] * 3 for name in "abc")


def test_a_database_that_is_not_ours_to_use_is_left_as_it_is(postgres, tmp_path):
    postgres.execute("CREATE TABLE recipes (name text)", foreign := postgres.empty_database())
    postgres.execute("UPDATE alembic_version SET version_num = '9999'", newer := postgres.new_store())
    postgres.execute("CREATE DATABASE old ENCODING 'LATIN1' LOCALE 'C' LOCALE_PROVIDER libc TEMPLATE template0")
    assert (refusal(tmp_path, foreign).code, refusal(tmp_path, newer).code) == ("store-foreign", "store-too-new")
    assert "createdb -E UTF8" in refusal(tmp_path, postgres.url("old")).message
    assert postgres.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", foreign) == [("recipes",)]


@pytest.mark.parametrize(
    "url",
    ["mysql://a:hunter2@{at}/b", "{at}/hunter2", "postgresql://a:x@hunter2@{at}/b", "postgresql://a:hunter2%@{at}/b"],
)
def test_a_bad_address_is_refused_without_its_password(postgres, tmp_path, url):
    assert "hunter2" not in refusal(tmp_path, url.format(at=f"127.0.0.1:{postgres.port}"), BadInput).message


def test_a_database_that_is_not_there_is_named_without_its_password(postgres, tmp_path):
    url = postgres.url("absent").replace("postgresql://remit", " Postgres+psycopg://remit:hunter2") + "\n"
    message = refusal(tmp_path, url, StoreUnavailable).message
    assert 'database "absent" does not exist' in message
    assert "hunter2" not in message


def test_names_sort_as_on_sqlite_whatever_the_databases_collation(world):
    names = ["B", "a-b", "a-c", "a_a", "ab"]
    world.apply(**{name: {"shell": "true"} for name in names})
    with world.store.read() as tx:
        assert tx.tasks.list_names("owner") == sorted(tx.tasks.list_names("owner"))


def test_the_time_is_the_databases(world, monkeypatch):
    class Skewed(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(zone) + timedelta(days=1)

    monkeypatch.setattr("remit.store.postgres.datetime", Skewed)
    with closing(Store(world.home.database, "owner", url=world.url)) as store, store.write() as tx:
        assert max(tx.now, store.clock()) <= datetime.now(UTC)


def test_connections_that_the_server_has_dropped_are_replaced(world, postgres):
    world.approved()
    postgres.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'remit'")
    assert world.run()["status"] == "succeeded"


def test_a_writer_that_falls_silent_in_the_middle_of_a_batch_is_disconnected(world, monkeypatch):
    from remit.store import postgres

    monkeypatch.setattr(postgres, "_EVICT", postgres._EVICT.replace(f"'{postgres.IDLE_WRITER_SECONDS} s'", "'1 s'"))
    frozen = world.another_node().store.backend
    with pytest.raises(StoreUnavailable), frozen.begin("write") as (connection, _):
        with (driver := postgres.get_driver(connection)).pipeline():
            driver.execute("UPDATE owners SET is_admin = false")
            world.approved()
        raise psycopg.InternalError("it was not disconnected")
    assert world.session.person.is_admin
