"""Grants: added, read, and marked revoked."""

import json
from collections.abc import Collection
from datetime import datetime
from functools import lru_cache

from sqlalchemy import bindparam, insert, select, update

from remit.model.definition import Permissions
from remit.model.grant import Grant
from remit.model.request import Authority
from remit.store.repository import AnyRow, Repository
from remit.store.schema import grants

GRANT_COLUMNS = (
    grants.c.id.label("grant_id"),
    grants.c.revision.label("granted_revision"),
    grants.c.authority,
    grants.c.grantor,
    grants.c.granted_at,
    grants.c.expires_at,
    grants.c.revoked_at,
)
_BY_IDS = select(*GRANT_COLUMNS).where(grants.c.id.in_(bindparam("keys")))
_LATEST = select(*GRANT_COLUMNS).where(grants.c.task_id == bindparam("task")).order_by(grants.c.seq.desc()).limit(1)
_INSERT = insert(grants)


def grant_from(row: AnyRow) -> Grant:
    authority = _authority(row.authority)
    return Grant(
        row.grant_id, row.granted_revision, authority, row.grantor, row.granted_at, row.expires_at, row.revoked_at
    )


@lru_cache(maxsize=256)
def _authority(text: str) -> Authority:
    data = json.loads(text)
    permissions = Permissions.from_json(data["permissions"])
    return Authority(permissions, data["path"], tuple(data["toolchains"]), data["user_home"])


class Grants(Repository):
    def add(self, task_id: str, grant: Grant) -> None:
        authority = vars(grant.authority) | {"permissions": grant.authority.permissions.to_json()}
        self._write(_INSERT, [vars(grant) | {"task_id": task_id, "authority": json.dumps(authority)}])

    def by_ids(self, ids: Collection[str]) -> dict[str, Grant]:
        return {row.grant_id: grant_from(row) for row in self._rows_for(_BY_IDS, ids)}

    def latest(self, task_id: str) -> Grant | None:
        """Whatever its revision, and revoked or not."""
        return next(map(grant_from, self._rows(_LATEST, task=task_id)), None)

    def revoke_all(self, task_id: str, now: datetime) -> None:
        unrevoked = update(grants).where(grants.c.task_id == task_id, grants.c.revoked_at.is_(None))
        self._connection.execute(unrevoked.values(revoked_at=now))
