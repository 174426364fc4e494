"""The fields of Kubernetes objects that we read, and files read as kubectl reads them."""
