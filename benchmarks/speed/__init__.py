"""Times beside those of the peers."""
