"""The parts of a server other than its scheduler: the HTTP process, the JSON log, and handing over to a successor."""
