"""The interpreter and the operating system, as a worker uses them."""
