"""The Run page shows what was scored, and by which rules."""

from evalcore.analysis.caveats import Kind, list_caveats
from evalcore.analysis.provenance import (
    describe_span_counts,
    findings_table,
    manifest_table,
    run_headline,
)
from evalcore.dashboard import components
from evalcore.dashboard.view import current
from evalcore.display import Table

view = current()
manifest = view.run.manifest

components.page_header(
    None,
    "What was scored, and how?",
    run_headline(manifest),
    *(describe_span_counts(side, account) for side, account in manifest["spans"].items()),
)
components.prose(*map(str, list_caveats(view.evaluation, kind=Kind.ENSEMBLE)))
components.warnings(*list_caveats(view.evaluation, kind=Kind.READING))

components.heading("Findings", "What was noticed or set aside while reading, in the whole run.")
findings = findings_table(manifest)
components.table(Table(findings.header, [row for row in findings.rows if row[1] != "0"]))
absent = [name.replace("_", " ") for name, count in manifest["findings"].items() if not count]
components.quiet(f"Looked for, and not found: {', '.join(absent)}.")

components.heading("Manifest", "The inputs and rules that make this run what it is.")
components.table(manifest_table(manifest))
components.prose(f"Scored in {manifest['mode']} mode. {view.describe_contract(view.run.contract)}")
