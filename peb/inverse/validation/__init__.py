"""The checks of `Inversion.validate`: held-out sensors, split halves and sign flips."""
