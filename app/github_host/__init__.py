"""The pipeline's host on GitHub: what a run reads there, and what it publishes."""
