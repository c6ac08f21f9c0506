"""The `fact-filter` command line."""
