"""Sphinx's settings. `make docs` builds the manual as a site, and stops at a link that leads nowhere."""

from importlib.metadata import version as installed_version

project = "conjcheck"
version = release = installed_version("conjcheck")
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_show_copyright = False

myst_heading_anchors = 3
# The tests run the notebook, and the site shows the outputs that it has kept.
nb_execution_mode = "off"

# The docstrings give the types, and put code between single backquotes.
autodoc_typehints = "none"
autodoc_member_order = "bysource"
default_role = "code"
napoleon_use_ivar = True
