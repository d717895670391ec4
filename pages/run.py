"""What was scored, and by which rules?"""

from evalcore.analysis import headlines, summary
from evalcore.analysis.caveats import member_notes
from evalcore.dashboard import components
from evalcore.dashboard.view import current
from evalcore.display import Table
from evalcore.report.provenance import findings_table, manifest_table
from evalcore.run.manifest import notices_of

view = current()
manifest = view.run.manifest

components.opening(
    None,
    "What was scored, and how?",
    headlines.accounting(manifest),
    *(summary.span_sum(side, account) for side, account in manifest["spans"].items()),
)
components.prose(*map(str, member_notes(manifest)))
components.warnings(*notices_of(manifest))

components.heading("Findings", "What was noticed or set aside while reading, in the whole run.")
findings = findings_table(manifest)
components.table(Table(findings.header, [row for row in findings.rows if row[1] != "0"]))
absent = [name.replace("_", " ") for name, count in manifest["findings"].items() if not count]
components.quiet(f"Looked for, and not found: {', '.join(absent)}.")

components.heading("Manifest", "The inputs and rules that make this run what it is.")
components.table(manifest_table(manifest))
components.prose(f"Scored in {manifest['mode']} mode. {view.describe_contract(view.run.contract)}")
