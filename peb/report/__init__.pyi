from .currents import (
    plot_inversion as plot_inversion,
    plot_probability as plot_probability,
    plot_strength as plot_strength,
)
from .evidence import (
    plot_comparison as plot_comparison,
    plot_validation as plot_validation,
    plot_weights as plot_weights,
)
from .maps import draw_map as draw_map
from .methods import methods_text as methods_text
from .positions import source_table as source_table
from .results import write_report as write_report
from .sensors import plot_sensors as plot_sensors
from .subjects import plot_group as plot_group, plot_prevalence as plot_prevalence
from .whitening import plot_residuals as plot_residuals, plot_whitening as plot_whitening
