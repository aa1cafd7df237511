"""What the site, the handlers and the worker share, such as the queue and the GitHub client."""
