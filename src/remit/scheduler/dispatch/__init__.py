"""How queued runs reach a worker: read straight from SQLite, or on PostgreSQL as Procrastinate jobs."""
