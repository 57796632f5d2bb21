"""The script files that a task's commands name: finding them, reading them, and showing their text and changes."""
