"""The evidence document, its signature and its annotations."""
