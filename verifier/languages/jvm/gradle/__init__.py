"""Gradle: how its projects are detected, set up and read."""
