"""Compile GPU kernels for a card that is not there.

`stand_in` makes torch and Triton believe in the card. A case then runs as usual, but each launch only leaves a
*program*: Triton's IR and options, named by their digest. `programs` compiles those, and `listings` reads the machine
code.
"""
