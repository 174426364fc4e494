"""Events on DaemonSets. Three files decide what to say and when, and `writer` writes it."""
