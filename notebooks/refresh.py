"""Run notebooks on the demo, and store their outputs without any details of this machine.

python notebooks/refresh.py notebooks/0[123]-*.ipynb

Notebook 4 also needs torch and transformers. Without them its stored outputs are left alone.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from nbformat import NotebookNode

SVG = "image/svg+xml"
SKIPPED = "Nothing below will run"


def execute(notebook: NotebookNode, folder: Path) -> NotebookNode:
    """Run every cell, in place, with `folder` as the working directory."""
    client = NotebookClient(
        notebook,
        timeout=1800,
        record_timing=False,
        store_widget_state=False,
        coalesce_streams=True,
        resources={"metadata": {"path": str(folder)}},
    )
    # With no folders to search, "python3" is this interpreter and never a user's own kernel.
    client.km = client.create_kernel_manager()
    client.km.kernel_spec_manager.kernel_dirs = []
    return client.execute(cleanup_kc=True)


def outputs(notebook: NotebookNode) -> list[NotebookNode]:
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def tidy(notebook: NotebookNode) -> None:
    """Drop standard error, progress widgets, and all of a chart but its picture."""
    notebook.metadata.language_info = {"name": "python"}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if not _is_noise(output)]
    for output in outputs(notebook):
        if SVG in output.get("data", {}):
            output.data = {kind: output.data[kind] for kind in (SVG, "text/plain")}


def _is_noise(output: NotebookNode) -> bool:
    is_widget = any("widget-view" in kind for kind in output.get("data", {}))
    return is_widget or output.get("name") == "stderr"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("notebooks", nargs="+", type=Path)
    os.environ.pop("EVALCORE_RUN", None)  # Outputs from a real run must never be stored here.
    for path in parser.parse_args().notebooks:
        with tempfile.TemporaryDirectory() as folder:
            notebook = execute(nbformat.read(path, as_version=4), Path(folder))
        if any(SKIPPED in output.get("text", "") for output in outputs(notebook)):
            sys.exit(f"{path.name} is unchanged. Install torch and transformers to refresh it.")
        tidy(notebook)
        nbformat.write(notebook, path)
        print(f"{path.name}: {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main()
