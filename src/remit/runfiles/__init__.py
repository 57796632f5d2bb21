"""What a run leaves on disk: its transcript and artifacts."""
