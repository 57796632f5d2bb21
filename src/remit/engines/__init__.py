"""Engines execute one attempt: the reviewed request in, an outcome out."""
