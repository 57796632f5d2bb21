"""Files in Remit's home: what a run leaves there, undo, and what backups and retention do with them."""
