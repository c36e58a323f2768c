"""From paths and bytes to the text, tables and rows that readers work with."""
