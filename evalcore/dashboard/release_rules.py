"""The controls of the Release page: a rules file, and fields that add to it or override it."""

import json

import streamlit as st

from evalcore.dashboard import baselines, components, state, widgets
from evalcore.dashboard.view import View
from evalcore.decisions.rules import RULES, Rule, Rules, Value, parse_rules, rules_from
from evalcore.errors import InputError, printable, quoted
from evalcore.files import Json, parse_json_object


def choose(view: View) -> tuple[Rules | None, str | None, list[str]]:
    """Draw the controls, and return the rules, the baseline's name and any problems.

    The rules are None if there is a problem or no limit is set.
    """
    file, fields = _rules_in_link(), widgets.Fields()
    with st.grid(2, min_column_width=100, gap="xsmall", vertical_alignment="bottom"):
        entered: Json = {
            key: _field(rule, fields, key in file) for key, rule in RULES.items() if rule.label
        }
    problems = fields.problems
    baseline = _choose_baseline(view, problems)
    if baseline and "no_new_leaks" not in file:
        entered["no_new_leaks"] = True
    _offer_file(bool(file), problems)

    rules = _merged(file, entered)
    has_limits = bool(rules.limits() or rules.scoped)
    is_own_baseline = baseline == view.name and view.saved.id == view.contract.id
    if is_own_baseline and list(rules.limits()) == ["no_new_leaks"] and not rules.scoped:
        problems.append("The baseline is this very run and contract, so it proves nothing.")
    if has_limits and state.was_rejected("contract", "threshold"):
        problems.append("This link's contract or threshold is damaged, so it cannot be judged.")
        st.button("Judge the contract shown")
    return rules if has_limits and not problems else None, baseline or None, problems


def _field(rule: Rule, fields: widgets.Fields, is_in_file: bool) -> str | float | None:
    """Draw the field for a row of the table of gate rules, and return its value if it has one."""
    if rule.value is Value.CHOICE:
        captions = {"": "From the file" if is_in_file else "Default"}
        captions |= {choice: choice.capitalize() for choice in rule.choices}
        return widgets.select(rule.label, rule.key, captions) or None
    hint, unit = "at least" if rule.is_minimum else "at most", widgets.PER_THOUSAND
    if rule.value is Value.SHARE:
        hint, unit = f"{hint} %", widgets.HIGH_PERCENT if rule.is_minimum else widgets.PERCENT
    placeholder = "From the file" if is_in_file else hint
    return fields.setting(rule.label, rule.key, unit, placeholder=placeholder)


def _choose_baseline(view: View, problems: list[str]) -> str:
    """Draw the list of possible baselines, and return the chosen one's name, which may be empty."""
    runs = {"": "No baseline"} | baselines.options(view)
    baseline = state.get("against") or ""
    if baseline not in runs:
        runs[baseline] = f"{baseline} (not here)"
        problems.append(f"The baseline {quoted(baseline)} is not here. Choose another, or none.")
    widgets.select("No new leaks against", "against", runs)
    return baseline


def _offer_file(has_file: bool, problems: list[str]) -> None:
    """Draw the uploader for a rules file, with a button to dismiss a refusal or forget the file."""
    widgets.small_file("A TOML file of rules", "rules_file", _load)
    if refusal := st.session_state.get("refused_rules"):
        problems.append(refusal)
        label = "Keep the earlier file" if has_file else "Go on without that file"
        st.button(label, on_click=st.session_state.pop, args=("refused_rules", None))
    elif has_file:
        st.button("Forget the rules file", on_click=widgets.clear, args=("rules", "rules_name"))


def _merged(file: Json, entered: Json) -> Rules:
    """Return the file's rules, overridden by the values entered on the page."""
    name = printable(state.get("rules_name") or "the rules file")
    rules = rules_from(file, name)
    for key, value in entered.items():
        if value is not None:
            source = f"the Release page, overriding {name}" if key in file else "the Release page"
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
