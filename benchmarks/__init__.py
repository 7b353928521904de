"""Accuracy, calibration and speed. Run each script as `python -m benchmarks.NAME`; see docs/benchmarks.md."""
