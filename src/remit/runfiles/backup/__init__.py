"""A backup's archive: writing it, reading it, and swapping its contents into the home."""
