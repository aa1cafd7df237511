"""How a Maven project is detected, set up and checked."""
