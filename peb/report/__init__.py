"""Figures and HTML reports, made with matplotlib alone: no display and no OpenGL."""

from peb.report.currents import plot_inversion, plot_probability, plot_strength
from peb.report.evidence import plot_comparison, plot_weights
from peb.report.maps import draw_map
from peb.report.methods import methods_text
from peb.report.people import plot_group, plot_prevalence
from peb.report.places import source_table
from peb.report.results import write_report
from peb.report.sensors import plot_sensors
from peb.report.whitening import plot_residuals, plot_whitening

__all__ = [
    "draw_map",
    "methods_text",
    "plot_comparison",
    "plot_group",
    "plot_inversion",
    "plot_prevalence",
    "plot_probability",
    "plot_residuals",
    "plot_sensors",
    "plot_strength",
    "plot_weights",
    "plot_whitening",
    "source_table",
    "write_report",
]
