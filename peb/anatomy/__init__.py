"""Source spaces, atlases, MNI, the match between subjects' cortices, and maps onto the cortex."""
