"""What Remit asks GitHub about events: who may start a task by a comment, and what has happened since the last poll."""
