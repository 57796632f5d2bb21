"""The checks of `remit doctor`. They change nothing, spend nothing and send no message."""
