"""The sparse search, and its posterior over positions. Arrays only."""
