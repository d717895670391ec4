"""The controls of the Release page: fields that add to a rules file or to the certified target."""

import json

import streamlit as st

from evalcore.analysis.caveats import Caveat, Figures, Kind
from evalcore.analysis.task import task_of
from evalcore.dashboard import baselines, components, state, widgets
from evalcore.dashboard.view import View
from evalcore.decisions import gate_summary
from evalcore.decisions.gate import Verdict
from evalcore.decisions.rules import RULES, Rule, Rules, Value, parse_rules, rules_from
from evalcore.display import Table, target
from evalcore.errors import InputError, printable, quoted
from evalcore.files import Json, parse_json_object
from evalcore.run.contract import Certificate

_PRESETS = (0.01, 0.05, 0.1)
# The fields of these rules are always in view, and the presets set the first.
_MAIN_RULES = {
    "redaction": ["max_leakage"],
    "extraction": ["max_unreviewed_errors", "max_review_load"],
}
_THIS_PAGE, _CERTIFIED = "the Release page", "the certified target"
# These rules are known not to depend on the predicted types.
_UNTYPED_RULES = {"max_leakage", "max_leakage_per_language", "max_held", "max_over_redaction"}
_CHOICE_CAPTIONS = {"documents": "All documents", "identifiers": "Documents with an identifier"}


def choose(view: View) -> tuple[Rules | None, str | None, list[str]]:
    """Draw the controls, and return the rules, the baseline's name and any problems.

    The rules are None if there is a problem or no limit is set.
    """
    file, fields, task = _rules_in_link(), widgets.Fields(), task_of(view.run).name
    start, source = _starting_rules(view, file)
    main = _MAIN_RULES[task] + ([] if view.contract.hold_above is None else ["max_held"])
    entered: Json = {key: _field(RULES[key], fields, start) for key in main}
    problems = fields.problems
    with st.expander("More rules"):
        for key, rule in RULES.items():
            # A rule of the other task is shown if it is set, because it must not be lost unseen.
            if rule.label and key not in main and (rule.task in ("", task) or state.get(key)):
                entered[key] = _field(rule, fields, start)
        baseline = _choose_baseline(view, problems)
        widgets.small_file("Load rules from a TOML file", "rules_file", _load)
    if baseline and "no_new_leaks" not in file:
        entered["no_new_leaks"] = True
    _offer_to_forget(bool(file), problems)

    rules = _merged(start, source, entered)
    has_limits = bool(rules.limits() or rules.scoped)
    is_own_baseline = baseline == view.name and view.saved.id == view.contract.id
    if is_own_baseline and list(rules.limits()) == ["no_new_leaks"] and not rules.scoped:
        problems.append("The baseline is this very run and contract, so it proves nothing.")
    if source == _CERTIFIED and _certified_with_holding(view) and rules["max_held"] is None:
        # Without this rule, held documents count as leaking, which is not what was certified.
        problems.append(
            "The certified target assumes that a person fixes every held document. Enter the "
            f"share that people can review under “{RULES['max_held'].label}”."
        )
    if has_limits and state.was_rejected("contract", "threshold"):
        problems.append("This link's contract or threshold is damaged, so it cannot be judged.")
        st.button("Judge the contract shown")
    return rules if has_limits and not problems else None, baseline or None, problems


def offer_presets(view: View) -> None:
    """Draw a button for each common target of the task's main rule."""
    rule = RULES[_MAIN_RULES[task_of(view.run).name][0]]
    with st.container(horizontal=True):
        for limit in _PRESETS:
            st.button(f"{rule.label} {target(limit)}", on_click=state.put, args=(rule.key, limit))


def rule_table(result: Json) -> Table:
    """Lay out a verdict's rules, naming their sources unless all were typed on this page."""
    rules = result["rules"]
    if all(rule["source"] == _THIS_PAGE for rule in rules):
        rules = [rule | {"source": None} for rule in rules]
    return gate_summary.rule_table(rules, result)


def caveats_on_rules(verdict: Verdict) -> list[Caveat]:
    """Return the caveats that affect a verdict's rules, and are not among its doubts."""
    rules, judged = verdict.to_dict()["rules"], Figures.MEASURED
    if _UNTYPED_RULES.issuperset(rule["rule"] for rule in rules):
        judged &= ~Figures.TYPED
    # Every warning about the input files is recorded in a verdict, whichever figures it affects.
    return [
        caveat
        for caveat in verdict.caveats
        if (caveat.kind is not Kind.READING or caveat.affects & judged)
        and str(caveat) not in gate_summary.doubts(rules)
    ]


def _starting_rules(view: View, file: Json) -> tuple[Json, str]:
    """Return the rules that the fields add to, and the name of their source."""
    if not file and (certified := _certified_rules(view)):
        tooltip = "This is the target that was certified on Thresholds."
        if not widgets.toggle("Ignore the certified target", "uncertified", help=tooltip):
            return certified, _CERTIFIED
    return file, printable(state.get("rules_name") or "the rules file")


def _claim(view: View) -> Certificate | None:
    """Return the certificate that the contract had before the sidebar's slider was moved.

    Moving the slider voids the certificate. If its target lapsed too, the remaining rules could
    pass a threshold that leaks more.
    """
    return (state.get_contract("contract") or view.run.contract).certificate


def _certified_with_holding(view: View) -> bool:
    claim = _claim(view)
    return bool(claim and claim.hold) and view.contract.hold_above is not None


def _certified_rules(view: View) -> Json:
    """Return the certificate's claim as gate rules, if it was made under the filters in force."""
    claim = _claim(view)
    if claim is None or claim.scope != view.evaluation.index.scope.describe():
        return {}
    rules = {
        "max_leakage_per_language" if claim.per_language else "max_leakage": claim.max_leakage,
        "max_unreviewed_errors": claim.max_unreviewed_errors,
        "min_recall": claim.min_recall,
        "among": claim.among,
    }
    return {key: value for key, value in rules.items() if value is not None}


def _field(rule: Rule, fields: widgets.Fields, start: Json) -> str | float | None:
    """Draw the field for a gate rule, and return its value if it has one.

    While the field is empty, it shows the value in `start`, which then applies.
    """
    if rule.value is Value.CHOICE:
        captions = {name: _CHOICE_CAPTIONS.get(name, name.capitalize()) for name in rule.choices}
        default = captions.get(start.get(rule.key, ""), "Default")
        return widgets.select(rule.label, rule.key, {"": default} | captions) or None
    hint, unit = "Not set", widgets.PER_THOUSAND
    if rule.value is Value.SHARE:
        hint, unit = "Not set (%)", widgets.HIGH_PERCENT if rule.is_minimum else widgets.PERCENT
    if (value := start.get(rule.key)) is not None:
        hint = "As in the table" if isinstance(value, dict) else unit.written(value)
    return fields.setting(rule.label, rule.key, unit, placeholder=hint)


def _choose_baseline(view: View, problems: list[str]) -> str:
    """Draw the list of possible baselines, and return the chosen one's name, which may be empty."""
    runs = {"": "No baseline"} | baselines.options(view)
    baseline = state.get("against") or ""
    if baseline not in runs:
        runs[baseline] = f"{baseline} (not here)"
        problems.append(f"The baseline {quoted(baseline)} is not here. Choose another, or none.")
    widgets.select(f"No new {task_of(view.run).failure}s against", "against", runs)
    return baseline


def _offer_to_forget(has_file: bool, problems: list[str]) -> None:
    """Draw a button that dismisses a refused rules file, or forgets the one in force."""
    if refusal := st.session_state.get("refused_rules"):
        problems.append(refusal)
        label = "Keep the earlier file" if has_file else "Go on without that file"
        st.button(label, on_click=st.session_state.pop, args=("refused_rules", None))
    elif has_file:
        st.button("Forget the rules file", on_click=widgets.clear, args=("rules", "rules_name"))


def _merged(start: Json, name: str, entered: Json) -> Rules:
    """Return the rules that come from `name`, overridden by the values entered on the page."""
    rules = rules_from(start, name)
    for key, value in entered.items():
        if value is not None:
            source = f"{_THIS_PAGE}, overriding {name}" if key in start else _THIS_PAGE
            rules = rules.overridden(rules_from({key: value}, source))
    return rules


def _rules_in_link() -> Json:
    """Return the uploaded rules, which are kept in the page's URL."""
    if state.get("rules") is None:
        return {}
    try:
        rules = parse_json_object(state.get_bytes("rules"), "The rules")
        rules.pop("baseline", None)
        rules_from(rules)
    except InputError:
        st.session_state["refused_rules"] = "The rules in this link are damaged. Load them again."
        widgets.clear("rules", "rules_name")
        return {}
    return rules


def _load(content: bytes, name: str) -> None:
    """Validate an uploaded rules file, and put its rules in the URL."""
    try:
        rules = parse_rules(content, name)
        # A path in an upload is never followed. The baseline is chosen on this page instead.
        if rules.pop("baseline", None):
            rules.setdefault("no_new_leaks", True)
        # Only valid rules may enter the URL, because a file picked by mistake may hold documents.
        rules_from(rules)
    except InputError as error:
        reason = error.worded(components.as_control)
        st.session_state["refused_rules"] = f"{printable(name)} was not loaded. {reason}"
        return
    st.session_state.pop("refused_rules", None)
    state.put("rules", state.pack(json.dumps(rules).encode()))
    state.put("rules_name", name)
    # The file is newer than anything typed earlier, so the fields that it sets are cleared.
    widgets.clear(*rules)
