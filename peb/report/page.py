"""One self-contained HTML page for a fit, a comparison or a group."""

from base64 import b64encode
from io import BytesIO

import jinja2
import pandas as pd
from matplotlib.figure import Figure

from peb.inverse import Comparison, Group, Inversion
from peb.inverse.files import FilePath, atomic
from peb.inverse.tables import format_number
from peb.report.figures import plot_comparison, plot_group, plot_inversion


def write_report(
    result: Inversion | Comparison | Group, path: FilePath, *, overwrite: bool = False, note: str | None = None
) -> None:
    """Write `result` as an HTML file that needs no other. `note` is plain text for the top of the page."""
    with atomic(path, overwrite) as draft:
        environment = jinja2.Environment(loader=jinja2.PackageLoader("peb.report", "."), autoescape=True)
        environment.filters["table"] = _table
        summary: dict[str, object]
        if isinstance(result, Comparison):
            ranking = result.to_data_frame()
            fits = {name: result.fits[name] for name in ranking.index}
            summary = {"ranking": ranking.reset_index(), "evidence": _image(plot_comparison(result, Figure()))}
        elif isinstance(result, Group):
            fits, summary = {}, {"group": result, "map": _image(plot_group(result, Figure()))}
        else:
            fits, summary = {"": result}, {}
        images = {name: _image(plot_inversion(fit, Figure())) for name, fit in fits.items()}
        page = environment.get_template("page.html").render(fits=fits, images=images, note=note, **summary)
        draft.write_text(page, encoding="utf-8")


def _image(figure: Figure) -> str:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=110)
    return f"data:image/png;base64,{b64encode(buffer.getvalue()).decode()}"


def _table(table: pd.DataFrame) -> str:
    return table.to_html(index=False, border=0, escape=True, float_format=format_number, na_rep="")
