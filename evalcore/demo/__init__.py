"""The bundled synthetic corpus, and three small detectors' predictions on it."""

import json
from pathlib import Path

from evalcore.errors import validate_choice
from evalcore.evaluation import Run
from evalcore.scoring import score

VERSIONS = ("v2", "v1", "rules", "delivered")

_FOLDER = Path(__file__).parent


def demo_run(version: str = "v2") -> Run:
    """Score the demo: "v2" is the better detector, "v1" its baseline. All of it is synthetic.

    "rules" is a few patterns that find little alone, and much of what the other two miss.
    "delivered" is the text that a redactor makes with v2. It keeps the end of each phone number.
    The input files are named in `manifest["inputs"]`.
    """
    recorded = json.loads((_FOLDER / "versions.json").read_bytes())
    return score(
        _FOLDER / "gold.jsonl",
        _FOLDER / f"predictions-{validate_choice(version, VERSIONS, 'demo version')}.jsonl",
        slices="source",
        annotation_version=recorded["annotation_version"],
        **recorded.get(version, {}),
    )
