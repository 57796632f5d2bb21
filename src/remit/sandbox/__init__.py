"""Starts programs, holds them to a grant, and ends every process that they leave."""
