"""ML-Agents' config files, translated into our schema. The translation only fills in fields."""
