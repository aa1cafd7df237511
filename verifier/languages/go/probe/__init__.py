"""Stands in for `go` in the project's container, and reports what `go test` does."""
