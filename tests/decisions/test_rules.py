"""Every way of setting a gate rule follows the one table of rules."""

import inspect
import subprocess
import sys

import pytest
from support import ROOT, cli, cli_json, named_run

import evalcore
from evalcore.decisions.checks import CHECK_FUNCTIONS
from evalcore.decisions.rules import RULES, Value


def test_gate_has_a_keyword_for_each_rule():
    keywords = set(inspect.signature(evalcore.gate).parameters)
    assert keywords == {"run", "rules", "baseline", "scoped", *RULES}


def test_each_limit_has_a_check_function_and_a_measure():
    limits = {key for key, rule in RULES.items() if rule.value is not Value.CHOICE}
    assert set(CHECK_FUNCTIONS) == limits
    assert all(RULES[key].measure for key in limits)


@pytest.mark.parametrize("key", RULES)
def test_each_rule_has_a_flag_and_is_in_the_manual(key):
    assert "--" + key.replace("_", "-") in cli("gate", "--help").stdout
    assert f"`{key}`" in (ROOT / "docs/reference/release-gate.md").read_text(encoding="utf-8")


def test_the_table_loads_no_numerical_library():
    program = "import sys, evalcore.decisions.rules; print({'numpy', 'pyarrow'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "set()"


@pytest.fixture
def two_new_leaks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    named_run([0.9] * 10).save("old")
    named_run([None] * 2 + [0.9] * 8).save("new")


@pytest.mark.usefixtures("two_new_leaks")
@pytest.mark.parametrize(("limit", "verdict"), [(2, "pass"), (1, "fail")])
def test_max_new_leaks_loosens_the_gate_when_no_new_leaks_is_off(limit, verdict, tmp_path):
    loose = {"no_new_leaks": False, "max_new_leaks": limit}
    (tmp_path / "strict.toml").write_text('baseline = "old"')
    (tmp_path / "bare.toml").write_text(f"no_new_leaks = false\nmax_new_leaks = {limit}")
    (tmp_path / "full.toml").write_text('baseline = "old"\n' + (tmp_path / "bare.toml").read_text())
    flags = ("--allow-new-leaks", "--max-new-leaks", limit)
    results = [
        evalcore.gate("new", baseline="old", **loose).to_dict(),
        evalcore.gate("new", {"baseline": "old", **loose}).to_dict(),
        evalcore.gate("new", "strict.toml", **loose).to_dict(),
        evalcore.gate("new", "bare.toml", baseline="old").to_dict(),
        cli_json("gate", "new", "--rules", "full.toml"),
        cli_json("gate", "new", "--baseline", "old", *flags),
        cli_json("gate", "new", "--rules", "strict.toml", *flags),
    ]
    for result in results:
        checks = [(check["rule"], check["observed"]) for check in result["rules"]]
        assert (result["verdict"], checks) == (verdict, [("max_new_leaks", 2)])


@pytest.mark.usefixtures("two_new_leaks")
def test_a_baseline_forbids_new_leaks_unless_that_is_turned_off(tmp_path):
    assert evalcore.gate("new", baseline="old", max_new_leaks=2).verdict == "fail"
    assert cli("gate", "new", "--baseline", "old", "--max-new-leaks", 2).exit_code == 1
    (tmp_path / "loose.toml").write_text(
        'baseline = "old"\nno_new_leaks = false\nmax_new_leaks = 2'
    )
    assert cli("gate", "new", "--rules", "loose.toml", "--no-new-leaks").exit_code == 1
