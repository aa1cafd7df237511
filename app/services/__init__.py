"""What the web server, the handlers and the worker share: the queue, outages and mirrors."""
