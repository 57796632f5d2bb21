"""Copies attempts' files between a worker's disk and the shared (PostgreSQL) store, on background threads."""
