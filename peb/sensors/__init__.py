"""Channels, their reference, projectors and rank, and the bandwidth and spectra of what they record."""
