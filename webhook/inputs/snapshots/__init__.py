"""A cluster at one moment, read from files and written as a snapshot."""
