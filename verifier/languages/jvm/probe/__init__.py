"""Stands in for Maven and Gradle in a test command, and reports what their tests did."""
