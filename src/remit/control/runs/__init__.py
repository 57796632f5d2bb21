"""Starting, cancelling, allowing and undoing runs."""
