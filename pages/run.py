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
    *(
        describe_span_counts(side, account)
        for side, account in manifest["spans"].items()
        if account["set_aside"]
    ),
)
components.prose(*map(str, list_caveats(view.evaluation, kind=Kind.ENSEMBLE)))
components.warnings(*list_caveats(view.evaluation, kind=Kind.READING))

findings = findings_table(manifest)
if noticed := [row for row in findings.rows if row[1] != "0"]:
    components.heading("Noticed while reading the files")
    components.table(Table(findings.header, noticed))

components.heading("Inputs and settings")
components.prose(view.describe_contract(view.run.contract))
components.table(manifest_table(manifest))
