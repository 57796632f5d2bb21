"""Sends the deliveries in the outbox.

`deliver` has the transactions, `sender` the threads, and `outbox_poller` joins them.
"""
