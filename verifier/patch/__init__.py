"""Reading and applying a patch: diffs, paths and changed code."""
