"""Whitening in space and in time."""
