"""SAC and its relatives."""
