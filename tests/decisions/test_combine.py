"""Unions and votes, held against a count of each character's votes."""

from collections import Counter
from dataclasses import replace

import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import LABELS, LEVELS, Case, case_from
from support import record, span

import evalcore

pytestmark = pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")


def team_from(random):
    """Detectors on one gold, each with its own order of documents, thresholds and policy."""
    first = case_from(random)
    team = [first]
    for _ in range(random.randint(1, 3)):
        predictions = []
        for document in first.gold:
            offsets = range(len(document["text"]) + 1)
            places = [sorted(random.choices(offsets, k=2)) for _ in range(random.choice([0, 2, 5]))]
            places += [
                (g["start"], g["end"]) for g in document["entities"] if random.random() < 0.5
            ]
            spans = [
                span(
                    *at,
                    random.choice(LABELS),
                    random.choice([None, *LEVELS]),
                    masked=random.random() < 0.9,
                )
                for at in places
            ]
            predictions.append(record(document["document_id"], spans))
        own = case_from(random).settings
        contract = {name: getattr(own, name) for name in ("threshold", "accept", "preserve")}
        gold = random.sample(first.gold, len(first.gold))
        team.append(Case(gold, predictions, replace(first.settings, **contract)))
    return team


def counted(team, votes, **changes):
    """For each document: leaked characters, leaked spans and over-redacted characters."""
    by_id = [{document.id: document for document in case.documents(**changes)} for case in team]
    found = {}
    for name, document in by_id[0].items():
        cast = Counter(at for own in by_id for at in oracle.union(own[name].active))
        visible = {at for at in document.scored if cast[at] < votes}
        found[name] = (
            len(oracle.union(document.gold) & visible),
            sum(bool(gold.positions & visible) for gold in document.gold),
            len(document.scored - visible - oracle.union(document.annotated)),
        )
    return found


def measured(evaluation):
    return {
        row.document_id: (row.leaked_chars, spans[row.document_id], row.over_redacted_chars)
        for spans in [Counter(evaluation.failures()["document_id"])]
        for row in evaluation.documents().itertuples()
    }


teams = st.randoms(use_true_random=True).map(team_from)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(teams)
def test_a_combined_run_masks_what_enough_members_mask(team):
    members, chosen = [case.evaluation() for case in team], team[0].settings
    filters = {"gold_types": chosen.gold_types, "identifier": chosen.identifier}
    for votes in range(1, len(team) + 1):
        run = evalcore.combine(members, votes=votes)
        for mode in ("redaction", "detection"):
            assert measured(run.evaluate(mode=mode, **filters)) == counted(team, votes, mode=mode)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(teams)
def test_a_ranking_counts_each_system_as_the_characters_do(team):
    members = {str(n): case.evaluation() for n, case in enumerate(team)}
    systems = evalcore.rank(members, combinations=True).to_dict()["systems"]
    assert len(systems) == {2: 4, 3: 12, 4: 32}[len(team)]
    costs = []
    for system in systems:
        own = [team[int(name)] for name in system["members"]]
        chars, spans, over = zip(*counted(own, system["votes"]).values(), strict=True)
        costs.append((sum(map(bool, chars)), sum(spans), sum(over)))
        keys = (
            "documents_with_leaked_chars",
            "leaked_spans",
            "over_redacted_chars",
            "leaked_chars",
        )
        assert tuple(system[key] for key in keys) == (*costs[-1], sum(chars))
        if system["unfiltered"]:
            whole = counted(own, system["votes"], gold_types=(), identifier=None).values()
            leaking = sum(chars > 0 for chars, _, _ in whole)
            assert system["unfiltered"]["documents_with_leaked_chars"] == leaking
    assert costs == sorted(costs)
    for system, (_, spans, over) in zip(systems, costs, strict=True):
        beaten = any(s <= spans and o <= over and s + o < spans + over for _, s, o in costs)
        assert system["pareto"] is not beaten
