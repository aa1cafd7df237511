"""Pure functions from observations to a verdict. Start with table.py."""
