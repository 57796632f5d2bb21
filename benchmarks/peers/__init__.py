"""The other schedulers, each a program that is given its store and then `load` or `serve`."""
