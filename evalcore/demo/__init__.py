"""Two bundled synthetic corpora, one for redaction and one for extraction, with predictions."""

import json
from pathlib import Path

from evalcore.errors import validate_choice
from evalcore.evaluation import Run
from evalcore.scoring import score

VERSIONS = ("v2", "v1", "rules", "delivered", "token-tagger", "extraction")

_FOLDER = Path(__file__).parent


def demo_run(version: str = "v2") -> Run:
    """Score one detector on the bundled demo corpus of 600 synthetic clinical documents.

    Parameters
    ----------
    version : {"v2", "v1", "rules", "delivered", "token-tagger", "extraction"}, default "v2"
        The predictions to score. "v2" is the better detector and "v1" is its baseline. "rules" is
        a few patterns that find little by themselves, but much of what the other two miss.
        "delivered" is the redacted text that a redactor makes with v2, which leaves the end of
        each phone number visible. "token-tagger" gives every token a score, so near misses, repeats
        and holding can be tried on it. "extraction" is another corpus, of 400 synthetic support
        messages, in which a tagger finds order numbers, invoice numbers, addresses and postcodes.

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
    if validate_choice(version, VERSIONS, "demo version") == "extraction":
        inputs = (_FOLDER / "extraction" / name for name in ("gold.jsonl", "predictions.jsonl"))
        return score(*inputs, task="extraction", accept=0.9, annotation_version="synthetic-1")
    recorded = json.loads((_FOLDER / "versions.json").read_bytes())
    suffix = ".jsonl.gz" if version == "token-tagger" else ".jsonl"
    return score(
        _FOLDER / "gold.jsonl",
        _FOLDER / f"predictions-{version}{suffix}",
        slices="source",
        annotation_version=recorded["annotation_version"],
        **recorded.get(version, {}),
    )
