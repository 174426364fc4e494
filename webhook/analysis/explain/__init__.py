"""Where one DaemonSet's pods go, and what it would take to reach a node."""
