"""The tools that Remit itself gives to every agent, built-in or not. `table.py` lists them."""
