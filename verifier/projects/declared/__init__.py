"""Reads facts from a repository's CI, devcontainer and Compose files. Nothing in them is run."""
