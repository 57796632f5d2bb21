"""Sending the deliveries in the outbox."""
