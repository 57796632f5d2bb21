"""The pages: they parse a form, call a use case, and render."""
