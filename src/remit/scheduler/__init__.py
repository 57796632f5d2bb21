"""Plan, admit, execute, settle: one file a step. `loop` composes them and owns all waiting."""
