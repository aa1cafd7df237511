"""The client for GitHub's API, and GitHub's webhooks as small typed events."""
