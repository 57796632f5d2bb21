"""Recording the files that an agent's run changes, and putting them back."""
