"""Changes of state that both people and the scheduler make, such as firing or finishing a run.

Each records all that follows from the change, in the caller's transaction: notices, deliveries and child runs.
"""
