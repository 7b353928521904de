"""One feature of source imaging each."""
