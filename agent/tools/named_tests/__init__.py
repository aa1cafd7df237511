"""Runs only the tests that a model names, through the probes that the verifier uses."""
