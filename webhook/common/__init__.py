"""Text, globs, errors and time: nothing about Kubernetes."""
