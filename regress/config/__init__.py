"""The settings: their table, their values and the file that holds them."""
