"""Python: pip, uv and Poetry; pytest and unittest."""
