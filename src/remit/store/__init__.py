"""All SQL, transactions and migrations."""

from remit.store.database import Store, Transaction
from remit.store.errors import StoreDamaged, StoreUnavailable

__all__ = ["Store", "StoreDamaged", "StoreUnavailable", "Transaction"]
