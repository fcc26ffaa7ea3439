"""Unity players, in the Editor or as builds, as a world."""
