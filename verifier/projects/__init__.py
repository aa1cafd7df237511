"""What is installed and run for a repository."""
