"""Carries attempts' files between a node and a shared store, on threads of its own."""
