"""Noise covariance estimators, their selection, and whitening in space and in time."""

from peb.noise.selection import CovarianceComparison, compare_covariances, select_covariance

__all__ = ["CovarianceComparison", "compare_covariances", "select_covariance"]
