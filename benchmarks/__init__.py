"""Accuracy, calibration and speed. They need the `benchmarks` extra; see docs/benchmarks.md.

Run each script as a module: `python -m benchmarks.run`, `python -m benchmarks.imaging.fusion`.
"""
