"""A cluster at one moment: read from files or from the API server, and written as a snapshot."""
