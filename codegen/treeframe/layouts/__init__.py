"""Pure functions from a forest to the tables or the code of each layout."""
