"""One web page about one run."""
