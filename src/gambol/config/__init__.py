"""One typed schema, and the reading of files, presets and flags into it."""
