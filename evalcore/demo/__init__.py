"""A bundled synthetic corpus, with the output of three small detectors and one redactor."""

import json
from pathlib import Path

from evalcore.errors import validate_choice
from evalcore.evaluation import Run
from evalcore.scoring import score

VERSIONS = ("v2", "v1", "rules", "delivered")

_FOLDER = Path(__file__).parent


def demo_run(version: str = "v2") -> Run:
    """Score one detector on the bundled demo corpus of 600 synthetic clinical documents.

    Parameters
    ----------
    version : {"v2", "v1", "rules", "delivered"}, default "v2"
        The predictions to score. "v2" is the better detector and "v1" is its baseline. "rules" is
        a few patterns that find little by themselves, but much of what the other two miss.
        "delivered" is the redacted text that a redactor makes with v2, which leaves the end of
        each phone number visible.

    Returns
    -------
    Run
        The scored run. Its input files are named in ``manifest["inputs"]``.

    Examples
    --------
    >>> run = evalcore.demo_run()
    >>> run.manifest["documents"]
    600
    >>> int((run.evaluate().documents()["leaked_chars"] > 0).sum())
    10
    """
    recorded = json.loads((_FOLDER / "versions.json").read_bytes())
    return score(
        _FOLDER / "gold.jsonl",
        _FOLDER / f"predictions-{validate_choice(version, VERSIONS, 'demo version')}.jsonl",
        slices="source",
        annotation_version=recorded["annotation_version"],
        **recorded.get(version, {}),
    )
