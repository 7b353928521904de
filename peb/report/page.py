"""One of the templates as one self-contained HTML file."""

from base64 import b64encode
from importlib.metadata import version
from io import BytesIO

import jinja2
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from peb.io.files import FilePath, atomic
from peb.results.tables import html_table

# Sharp at the width of the page, and still legible on paper.
_DOTS_PER_INCH = 110


def write_page(template: str, path: FilePath, *, overwrite: bool, **context: object) -> None:
    """Render `template`, which extends ``layout.html``, to `path`. All text in `context` is escaped.

    The filter ``table`` turns a DataFrame, without its index, into HTML, and ``image`` a Figure into a data URI.
    """
    environment = jinja2.Environment(loader=jinja2.PackageLoader("peb.report"), autoescape=True)
    environment.filters.update(table=_table, image=_image)
    with atomic(path, overwrite) as draft:
        page = environment.get_template(template).render(peb_version=version("peb-meeg"), **context)
        draft.write_text(page, encoding="utf-8")


def _image(figure: Figure) -> str:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", dpi=_DOTS_PER_INCH)
    return f"data:image/png;base64,{b64encode(buffer.getvalue()).decode()}"


def _table(table: pd.DataFrame) -> Markup:
    return Markup(f'<div class="scroll">{html_table(table)}</div>')
