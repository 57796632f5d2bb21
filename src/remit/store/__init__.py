"""The store: Remit's database, on SQLite or PostgreSQL. All SQL, transactions and migrations are in this package."""

from remit.store.database import Store
from remit.store.errors import StoreDamaged, StoreUnavailable
from remit.store.transaction import Transaction

__all__ = ["Store", "StoreDamaged", "StoreUnavailable", "Transaction"]
