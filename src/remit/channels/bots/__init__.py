"""Telegram and Slack as two-way channels. Only `clients.open_bot` loads a service's library."""
