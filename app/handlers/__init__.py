"""Steering from GitHub: turns commands, reviews and pushes into changes to runs."""
