"""A module for each command, whose `run` takes the parsed arguments, prints, and returns the exit status."""
