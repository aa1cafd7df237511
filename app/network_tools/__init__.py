"""Tools that the app runs for the agent, because its container has no network."""
