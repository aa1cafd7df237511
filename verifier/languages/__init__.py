"""What is known about each language, in a folder of its own. registry.py lists them."""
