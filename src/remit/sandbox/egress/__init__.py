"""A run's outgoing connections, held to the hosts that its grant names: an HTTP proxy, a name server and a dialler."""
