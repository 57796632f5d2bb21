"""The worker: it fires slots, starts runs and records how they end.

Each step has a file: `plan`, `admit`, `execute`, `settle`, `recover`, `timers` and `delivery`. `sweeper` and
`maintenance` compose the steps into transactions, and `loop` decides when and does all the waiting.
"""
