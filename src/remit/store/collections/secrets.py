"""Queries on owners' secrets. Values are encrypted before they reach the store."""

from sqlalchemy import bindparam, delete, insert, select

from remit.model.secrets.secret import Secret
from remit.store.collections.base import Queries
from remit.store.collections.people import OwnerQueries
from remit.store.schema import secrets

_OWNED = select(secrets).where(secrets.c.owner == bindparam("of_owner")).order_by(secrets.c.name)
_DELETE = delete(secrets).where(secrets.c.owner == bindparam("of_owner"), secrets.c.name == bindparam("named"))


class SecretQueries(Queries):
    def get_for_owner(self, owner: str) -> dict[str, Secret]:
        """Return the owner's secrets, by name."""
        return {row.name: Secret(**row._asdict()) for row in self._rows(_OWNED, of_owner=owner)}

    def get_for_channels(self) -> dict[str, Secret]:
        """Return the secrets that channels may use, by name.

        These are the first owner's, as the config is. A secret can be a channel's address, which no one else may
        choose.
        """
        return self.get_for_owner(OwnerQueries(self._connection).get_first().name)

    def get_latest(self) -> Secret | None:
        """Return the secret that was set most recently, whoever owns it."""
        rows = self._rows(select(secrets).order_by(secrets.c.set_at.desc()).limit(1))
        return Secret(**rows[0]._asdict()) if rows else None

    def put(self, secret: Secret) -> None:
        self.delete(secret.owner, secret.name)
        self._write(insert(secrets), [vars(secret)])

    def delete(self, owner: str, name: str) -> None:
        self._write(_DELETE, [{"of_owner": owner, "named": name}])
