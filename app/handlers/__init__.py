"""Turns commands, reviews and pushes on GitHub into changes to runs."""
