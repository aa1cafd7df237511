"""The HTTP side: webhooks, set-up, run pages and the API."""
