"""Events, the runs that emit them, and ways to watch or stop a run."""
