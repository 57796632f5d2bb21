"""Remit beside APScheduler, in one run. docs/performance.md has the method and the figures."""
