"""Models of the fields of Kubernetes objects that we read."""
