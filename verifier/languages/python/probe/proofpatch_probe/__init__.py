"""Reports each test of a pytest or unittest run. PYTEST_DONT_REWRITE"""
