"""Group inversion."""
