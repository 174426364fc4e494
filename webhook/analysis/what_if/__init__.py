"""A change of nodes or pools against the DaemonSets that are installed."""
