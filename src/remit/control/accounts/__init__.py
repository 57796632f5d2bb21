"""Use cases for accounts: people, their API tokens, browser sign-ins, and idempotency keys."""
