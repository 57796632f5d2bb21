"""GitHub's events: reading their payloads, filtering them and summarising them."""
