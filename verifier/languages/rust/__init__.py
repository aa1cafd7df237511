"""All that is known about Rust."""
