"""Remit: reviewed, confined and accounted-for runs of agents and shell commands."""
