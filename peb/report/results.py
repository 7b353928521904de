"""The report of a fit, a comparison or a group."""

from matplotlib.figure import Figure

from peb.inverse import Comparison, Group, Inversion
from peb.inverse.files import FilePath
from peb.report.figures import plot_comparison, plot_group, plot_inversion
from peb.report.page import write_page


def write_report(
    result: Inversion | Comparison | Group, path: FilePath, *, overwrite: bool = False, note: str | None = None
) -> None:
    """Write `result` as an HTML file that needs no other. `note` is plain text for the top of the page."""
    summary: dict[str, object]
    if isinstance(result, Comparison):
        ranking = result.to_data_frame()
        fits = {name: result.fits[name] for name in ranking.index}
        summary = {"ranking": ranking.reset_index(), "evidence": plot_comparison(result, Figure())}
    elif isinstance(result, Group):
        fits, summary = {}, {"group": result, "map": plot_group(result, Figure())}
    else:
        fits, summary = {"": result}, {}
    images = {name: plot_inversion(fit, Figure()) for name, fit in fits.items()}
    write_page("results.html", path, overwrite=overwrite, fits=fits, images=images, note=note, **summary)
