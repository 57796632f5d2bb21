"""Sends a message to one destination: a signed webhook, or any service that Apprise knows."""
