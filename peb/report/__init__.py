"""Figures and HTML reports, made with matplotlib alone: no display and no OpenGL."""

from peb.report.figures import plot_comparison, plot_inversion
from peb.report.page import write_report

__all__ = ["plot_comparison", "plot_inversion", "write_report"]
