"""Image layers with runtimes, servers and system packages, which hold no repository's code."""
