"""Imports systemd's timers, each with the service that it starts.

`sources` finds the units' files, and `units` reads their settings. `timers` converts a timer's settings, with
`calendar_events` and `calendar_schedules`, and `services` a service's, with `commands`, `environment` and `conditions`.
"""

from remit.importers.systemd.jobs import read

__all__ = ["read"]
