"""Why documents leak and where the averages part, against the naive oracle."""

from collections import Counter

import oracle
import pytest
from hypothesis import given
from strategies import cases
from support import named_run, record, rows, scored, span

import evalcore
from evalcore.analysis.leaks import fix_first_table


@given(cases)
def test_every_explanation_equals_the_oracle(case):
    evaluation, docs = case.evaluation(), case.documents()
    check_causes(evaluation, docs)
    check_fix_first(evaluation, docs)
    check_confusion(evaluation, docs)
    check_boundaries(evaluation, docs)
    check_divergence(evaluation, docs)
    listed = rows(evaluation.documents(), "document_id", "leaked_chars")
    assert listed == sorted(((d.id, len(d.leaked)) for d in docs), key=lambda row: -row[1])


def check_causes(evaluation, docs):
    expected = [
        (d.id, *g.triple, len(g.positions & d.leaked), d.cause(g))
        for d in docs
        for g in d.gold
        if d.cause(g)
    ]
    columns = ("document_id", "type", "start", "end", "leaked_chars", "cause")
    assert sorted(rows(evaluation.failures(), *columns)) == sorted(expected)
    by_type = Counter((row[1], row[5]) for row in expected)
    assert {(name, cause): n for name, cause, n in rows(evaluation.causes())} == by_type


def check_fix_first(evaluation, docs):
    def still_leaking(fixed):
        return sum(
            bool(d.leaked - oracle.union(g for g in d.gold if g.type in fixed)) for d in docs
        )

    fixed, types = set(), {g.type for d in docs for g in d.gold}
    for name, cleaned, left in rows(evaluation.fix_first()):
        assert left == still_leaking(fixed | {name}) == still_leaking(fixed) - cleaned
        assert left == min(still_leaking(fixed | {other}) for other in types)
        fixed.add(name)
    assert still_leaking(fixed) == 0


def check_confusion(evaluation, docs):
    expected = Counter()
    for d in docs:
        for g in d.gold:
            found = [p.type for p in sorted(d.on(g), key=lambda p: (p.start, p.end, p.type))]
            expected[g.type, g.type if g.type in found else [*found, "(missed)"][0]] += 1
        for p in d.judged:
            expected["(spurious)", p.type] += not p.positions & oracle.union(d.annotated)
    assert {(gold, found): n for gold, found, n in rows(evaluation.confusion())} == +expected


def check_boundaries(evaluation, docs):
    expected = Counter()
    for d in docs:
        for g in (g for g in d.gold if d.on(g) and not d.is_exact(g)):
            short = {
                "start": min(p.start for p in d.on(g)) - g.start,
                "end": g.end - max(p.end for p in d.on(g)),
            }
            errors = [
                (g.type, side, "too short" if by > 0 else "too long", abs(by))
                for side, by in short.items()
                if by
            ]
            expected.update(errors or [(g.type, "inside", "split", 0)])
    assert {row[:4]: row[4] for row in rows(evaluation.boundary_errors())} == expected


def check_divergence(evaluation, docs):
    counts = {d.id: d.counts() for d in docs}
    for metric, fraction in oracle.FRACTIONS.items():
        defined = {name: fraction(of) for name, of in counts.items() if fraction(of)[1]}
        terms = dict(rows(evaluation.outliers(metric), "document_id", "contribution"))
        assert set(terms) == set(defined)
        if defined:
            hits, total = map(sum, zip(*defined.values(), strict=True))
            macro = sum(a / b for a, b in defined.values()) / len(defined)
            assert sum(terms.values()) == pytest.approx(hits / total - macro, abs=1e-12)
            for name, (a, b) in defined.items():
                term = (b / total - 1 / len(defined)) * (a / b - macro)
                assert terms[name] == pytest.approx(term, abs=1e-12)


def test_a_rare_collapsed_language_is_called_out():
    run = named_run([0.9] * 97 + [None] * 3, lambda n: {"language": "cy" if n > 97 else "en"})
    collapsed = run.evaluate().to_dict()["collapsed_slices"]
    assert [(entry["kind"], entry["name"]) for entry in collapsed] == [("language", "cy")]


@pytest.mark.parametrize(
    ("predicted", "cause"),
    [
        ([span(0, 3, "OTHER_DATE", 0.9)], oracle.POLICY),
        ([span(0, 3, "OTHER_DATE", 0.1)], oracle.POLICY),
        ([span(0, 3, score=0.1)], oracle.THRESHOLD),
        ([span(0, 1, score=0.9), span(1, 3, score=0.1)], oracle.THRESHOLD),
        ([span(0, 2, score=0.1)], oracle.PARTLY),
        ([span(3, 7, score=0.9)], oracle.NEVER),
    ],
)
def test_the_threshold_is_blamed_only_where_lowering_it_would_mask_the_span(predicted, cause):
    run = scored([record("a", [span(0, 3)], "Ann sat")], [record("a", predicted)], threshold=0.5)
    assert rows(run.evaluate().causes()) == [("NAME", cause, 1)]


def test_fix_first_says_when_it_stops_at_ten_types():
    gold = [record(f"d{n}", [span(0, 3, f"T{n}")], f"Ann {n}") for n in range(12)]
    evaluation = scored(gold, [record("d0", [span(0, 3, "T0")])]).evaluate()
    with pytest.warns(evalcore.EvalcoreWarning, match="stops at 10 types.* in 1 document"):
        fixes = evaluation.fix_first()
    assert "stops at 10 types" in fix_first_table(fixes).to_text()
    assert [row[0].startswith("then ") for row in fix_first_table(fixes).rows[:2]] == [False, True]
    assert "stops" not in fix_first_table(fixes.head(3)).to_text()


@pytest.mark.parametrize(
    ("predicted", "expected"),
    [
        ([], "misses 2 gold spans, which leaves 6 characters"),
        ([(0, 2)], "misses 1 gold span and masks only part of 1, which leaves 4 characters"),
        ([(0, 2), (4, 7)], "masks only part of 1 gold span, which leaves 1 character"),
    ],
)
def test_the_summary_mentions_only_the_kinds_of_leak_that_occur(predicted, expected):
    def entities(offsets):
        return [{"start": start, "end": end, "entity_type": "NAME"} for start, end in offsets]

    gold = [{"document_id": "a", "text": "Ida Bob", "entities": entities([(0, 3), (4, 7)])}]
    run = evalcore.score(gold, [{"document_id": "a", "entities": entities(predicted)}])
    assert f"The model {expected} readable." in " ".join(repr(run.evaluate()).split())
