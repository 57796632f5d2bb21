"""The pages' handlers. Each module has a `router` for one part of the site."""
