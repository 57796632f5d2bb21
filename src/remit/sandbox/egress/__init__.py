"""The way out to the hosts that a grant names: a proxy for commands, and the checked dialling that `fetch` shares."""
