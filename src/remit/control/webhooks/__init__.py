"""Incoming webhooks, the events that start tasks: each task's secret, checking a sender, and taking an event in."""
