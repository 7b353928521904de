"""Figures and HTML reports, made with matplotlib alone: no display and no OpenGL."""

from peb.report.figures import draw_map, plot_comparison, plot_group, plot_inversion
from peb.report.results import write_report
from peb.report.whitening import plot_whitening

__all__ = ["draw_map", "plot_comparison", "plot_group", "plot_inversion", "plot_whitening", "write_report"]
