"""Judging GPU kernels by what the compiler made of them."""
