"""Reads an owner's logins to MCP servers from the vault, and stores them again when their tokens are renewed."""

from dataclasses import dataclass, replace

from remit import vault
from remit.model.secrets.logins import get_login_secret
from remit.model.secrets.secret import Secret
from remit.store import Store, Transaction


@dataclass(frozen=True)
class StoredLogins:
    """The `LoginStore` of one owner. The write lock makes `swap` atomic, however many workers share the store."""

    store: Store
    owner: str

    def get(self, server: str) -> str | None:
        with self.store.read() as tx:
            return self._read(tx, server)[1]

    def swap(self, server: str, expected: str, login: str) -> bool:
        with self.store.write() as tx:
            secret, current = self._read(tx, server)
            if not secret or current != expected:
                return False
            tx.secrets.put(replace(secret, sealed=vault.seal(tx.home, self.owner, secret.name, login, existing=secret)))
        return True

    def _read(self, tx: Transaction, server: str) -> tuple[Secret | None, str | None]:
        name, stored = get_login_secret(server), tx.secrets.get_for_owner(self.owner)
        return (stored[name], vault.reveal(tx.home, stored, [name])[name]) if name in stored else (None, None)
