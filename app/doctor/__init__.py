"""Checks that a server could do its work, and says how to fix each problem that it finds."""
