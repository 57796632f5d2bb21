"""Having the system's service manager keep `remit serve` running."""
