"""Acting on a live cluster. The Pulumi providers and `jws` call the same functions."""
