"""Starting a command's processes, measuring them and ending them."""
