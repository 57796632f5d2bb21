"""What a person may do. Every use case takes a session, which says who is asking, and sees only their tasks."""
