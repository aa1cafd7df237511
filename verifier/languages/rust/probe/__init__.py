"""Stands in for `cargo test`. It runs in the project's container, on Python 3.10 or later."""
