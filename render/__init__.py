"""Pure functions from a resolved workspace to Kubernetes objects."""
