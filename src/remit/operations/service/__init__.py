"""`remit service`: has systemd or launchd keep `remit serve` or `remit worker` running, and restarts servers."""
