"""Many runs: sweeps, tuning, and comparing."""
