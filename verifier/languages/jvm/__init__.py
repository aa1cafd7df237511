"""All that is known about Java."""
