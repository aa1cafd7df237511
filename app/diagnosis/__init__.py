"""Finds the policy keys that make a repository's checks run, for `init` and `/agent setup`."""
