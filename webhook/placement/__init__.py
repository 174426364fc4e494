"""Where a DaemonSet's pods go, and why not elsewhere. No policy, no I/O."""
