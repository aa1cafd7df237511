"""All that is known about Go."""
