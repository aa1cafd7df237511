"""The long-running side of `serve`: the inbox of events, the worker and their periodic tasks."""
