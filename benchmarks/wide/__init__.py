"""Every call and command, on data that nothing was tuned to."""
