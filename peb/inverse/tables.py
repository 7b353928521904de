"""How the numbers in a result's tables are written."""

# A 95% interval reaches this many standard deviations to either side.
Z_95 = 1.96


def format_number(value: float) -> str:
    """Three significant digits, but never fewer than one decimal."""
    return f"{value:.1f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
