"""Count the rows that a join matches, on the data."""
