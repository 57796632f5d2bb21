"""How precise a file's times are."""

CLOCK_TICK = 0.01
"""The most seconds by which a file's times lag behind the clock, since the kernel takes them from a coarser one."""
SETTLED_SECONDS = 2 * CLOCK_TICK
"""Two changes to a file that are this far apart are sure to give it different times."""
