"""Regression and decoding."""
