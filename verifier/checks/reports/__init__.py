"""Readers for what a test command reports."""
