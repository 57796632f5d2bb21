"""Files in Remit's home folder: runs' transcripts, artifacts, notes and undo data, backups, and disk space."""
