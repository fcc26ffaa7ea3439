"""Unity's messages and their decoding. Imports no torch."""
