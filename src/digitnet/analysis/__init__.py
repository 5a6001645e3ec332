"""Looking into networks and runs: comparisons, gradient checks, traces, evidence and curves."""
