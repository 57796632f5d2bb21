"""The queries on each group of tables. A transaction offers each collection as `tx.NAME`."""
