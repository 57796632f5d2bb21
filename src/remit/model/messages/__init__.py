"""The texts that Remit writes about tasks and runs, shared by the terminal, the pages, channels and pull requests."""
