"""The rules of the Release page: a file, and fields that add to it or override it."""

import json

import streamlit as st

from evalcore.dashboard import baselines, state, widgets
from evalcore.dashboard import widgets as number_fields
from evalcore.dashboard.view import View
from evalcore.decisions.rules import AMONG, TASKS, Rules, parse_rules, rules_from
from evalcore.errors import InputError, printable, quoted
from evalcore.files import Json, parse_json_object

_FIELDS = {
    "max_leakage": ("Leakage at most", number_fields.PERCENT),
    "max_leakage_per_language": ("In each language", number_fields.PERCENT),
    "min_recall": ("Recall at least", number_fields.HIGH_PERCENT),
    "min_precision": ("Precision at least", number_fields.HIGH_PERCENT),
    "min_f1": ("F1 at least", number_fields.HIGH_PERCENT),
    "max_over_redaction": ("Over-redaction", number_fields.PERCENT),
    "max_review_load": ("Reviews per 1,000", number_fields.PER_THOUSAND),
}
_CHOICES = {"among": ("Leakage among", AMONG), "task": ("Task", TASKS)}


def choose(view: View) -> tuple[Rules | None, str | None, list[str]]:
    """The rules, the baseline's name, and problems. While there is one, there are no rules."""
    file, typed = _file(), number_fields.Fields()
    given: Json = {}
    with st.grid(2, min_column_width=100, gap="xsmall", vertical_alignment="bottom"):
        for rule, (label, unit) in _FIELDS.items():
            empty = ("at most" if rule.startswith("max") else "at least") + " %" * unit.percent
            empty = "From the file" if rule in file else empty
            given[rule] = typed.setting(label, rule, unit, placeholder=empty)
        for rule, (label, options) in _CHOICES.items():
            unset = "From the file" if rule in file else "Default"
            captions = {"": unset} | {option: option.capitalize() for option in options}
            given[rule] = widgets.select(label, rule, captions) or None

    runs, problems = {"": "No baseline"} | baselines.options(view), typed.problems
    if (against := state.get("against") or "") not in runs:
        runs[against] = f"{against} (not here)"
        problems.append(f"The baseline {quoted(against)} is not here. Choose another, or none.")
    widgets.select("No new leaks against", "against", runs)
    given["no_new_leaks"] = True if against and not file.get("no_new_leaks") else None

    widgets.small_file("A TOML file of rules", "rules_file", _load)
    if refusal := st.session_state.get("refused_rules"):
        problems.append(refusal)
        label = "Keep the earlier file" if file else "Go on without that file"
        st.button(label, on_click=st.session_state.pop, args=("refused_rules", None))
    elif file:
        st.button(
            "Forget the rules file", on_click=number_fields.clear, args=("rules", "rules_name")
        )
    name = printable(state.get("rules_name") or "the rules file")
    rules = rules_from(file, name)
    for rule, value in given.items():
        if value is not None:
            source = f"the Release page, overriding {name}" if rule in file else "the Release page"
            rules = rules.overridden(rules_from({rule: value}, source))
    limits = {rule for rule, _ in rules.sources} - _CHOICES.keys()
    is_itself = against == view.name and view.saved.id == view.contract.id
    if is_itself and limits == {"no_new_leaks"} and not rules.scoped:
        problems.append("The baseline is this very run and contract, so it proves nothing.")
    if limits and state.was_rejected("contract", "threshold"):
        problems.append("This link's contract or threshold is damaged, so it cannot be judged.")
        st.button("Judge the contract shown")
    return rules if limits and not problems else None, against or None, problems


def _file() -> Json:
    if state.get("rules") is None:
        return {}
    try:
        rules = parse_json_object(state.get_bytes("rules"), "The rules")
        rules.pop("baseline", None)
        rules_from(rules)
    except InputError:
        st.session_state["refused_rules"] = "The rules in this link are damaged. Load them again."
        number_fields.clear("rules", "rules_name")
        return {}
    return rules


def _load(content: bytes, name: str) -> None:
    """Only checked rules go into the URL: a file picked by mistake may hold documents."""
    try:
        rules = parse_rules(content, name)
        # A path in an upload is not followed. The baseline is chosen on this page.
        rules |= {"no_new_leaks": True} if rules.pop("baseline", None) else {}
        rules_from(rules)
    except InputError as error:
        st.session_state["refused_rules"] = f"{printable(name)} was not loaded. {error}"
        return
    st.session_state.pop("refused_rules", None)
    state.put("rules", state.pack(json.dumps(rules).encode()))
    state.put("rules_name", name)
    # The newer wins: what the file sets, no earlier entry overrides.
    number_fields.clear(*rules)
