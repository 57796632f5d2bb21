"""How queued runs reach a worker: straight from the store, or in a shared store by Procrastinate."""
