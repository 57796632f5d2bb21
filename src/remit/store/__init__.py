"""All SQL, transactions and migrations."""

from remit.store.database import Store, Transaction
from remit.store.errors import StoreDamaged, StoreUnavailable
from remit.store.pages import Page
from remit.store.queue import Queued

__all__ = ["Page", "Queued", "Store", "StoreDamaged", "StoreUnavailable", "Transaction"]
