"""Servers that run beside a workspace, in containers that share its loopback."""
