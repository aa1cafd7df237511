"""Runs a project's checks in containers, and returns observations. It decides no verdict."""
