"""Build the manual with ``sphinx-build -W docs build/html``."""

import peb

project, release, copyright = "peb", peb.__version__, "the peb authors"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
myst_heading_anchors = 3
# Docstrings put names in single backticks.
default_role = "literal"
# Types hold shapes such as (sources,), whose words are not to be taken for links.
napoleon_use_param = napoleon_use_rtype = False
napoleon_custom_sections = [("Attributes", "params_style")]
# scikit-learn adds these methods to every estimator, with links into its own manual.
_ROUTING = ", ".join(f"set_{method}_request" for method in ("fit", "predict", "score", "transform"))
_BASES = "BaseEstimator, _MetadataRequester, ClassifierMixin, RegressorMixin, TransformerMixin, _SetOutputMixin"
autodoc_default_options = {"members": True, "inherited-members": _BASES, "exclude-members": _ROUTING}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
