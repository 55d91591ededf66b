"""The Sphinx extension that ``_config.yml`` loads."""

from typing import Any

from sphinx.application import Sphinx

from stablesysid.workflow.site import boxes, pages


def setup(app: Sphinx) -> dict[str, Any]:
    """Register the extension with Sphinx."""
    app.setup_extension("myst_nb")
    app.setup_extension("sphinx_proof")
    app.add_config_value("stablesysid_profile", "default", "env")
    app.add_config_value("stablesysid_execute", True, "")
    app.add_source_parser(pages.PageParser, override=True)
    app.connect("env-get-outdated", pages.execute_and_list_outdated)
    app.add_transform(boxes.TitledBoxes)
    app.connect("html-page-context", pages.offer_notebook)
    return {"parallel_read_safe": False, "parallel_write_safe": True}
