"""Simulated heads, responses and subjects whose sources are known, and the scores of an estimate."""
