"""Scripts that run in a set-up container, on the standard library of its own Python."""
