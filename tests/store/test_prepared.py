from datetime import UTC, datetime

import pytest
from sqlalchemy import JSON, Column, MetaData, Table, bindparam, create_engine, insert, select

from remit.store.prepared import PreparedStatement
from remit.store.schema import Instant


@pytest.mark.parametrize("style", ["qmark", "named"])
def test_it_does_what_sqlalchemy_would_however_the_driver_takes_its_parameters(style):
    table = Table("things", MetaData(), Column("at", Instant), Column("data", JSON(none_as_null=True)))
    now = datetime(2030, 1, 7, tzinfo=UTC)
    query = select(table).where(table.c.at >= bindparam("since"), table.c.at != datetime(2000, 1, 1, tzinfo=UTC))
    with create_engine("sqlite://", paramstyle=style).begin() as connection:
        table.create(connection)
        PreparedStatement(insert(table)).write(connection, [{"at": now, "data": {"a": [1]}}, {"at": now, "data": None}])
        expected = [list(row) for row in connection.execute(query, {"since": now})]
        assert PreparedStatement(query).rows(connection, {"since": now}) == expected == [[now, {"a": [1]}], [now, None]]
