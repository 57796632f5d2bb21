"""Creating and changing tasks, from manifests, forms or typed keys."""
