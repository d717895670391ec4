"""The engine against the naive oracle."""

import tempfile
from collections import Counter
from pathlib import Path
from unittest import mock

import oracle
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import cases
from support import assert_holds, record, rows, scored, span, write_inputs

import evalcore
from evalcore.evaluation import unwrap
from evalcore.read import batches

batch_sizes = st.sampled_from([batches.BATCH_BYTES, 1, 40])


def check_report(report, docs):
    assert_holds(report, oracle.figures(docs))
    assert set(report["per_type"]) == {g.type for d in docs for g in d.gold}
    assert_holds(report["calibration"], oracle.calibration(docs))


@settings(max_examples=100)
@given(cases, batch_sizes)
def test_every_figure_equals_the_oracle(case, batch_bytes):
    with mock.patch.object(batches, "BATCH_BYTES", batch_bytes):
        evaluation = case.evaluation()
    report, docs = evaluation.to_dict(), case.documents()
    check_report(report, docs)
    assert_holds(report["per_language"], oracle.sliced(docs, lambda r: r["language"] or "und"))
    assert_holds(report["per_slice"]["site"], oracle.sliced(docs, lambda r: r["metadata"]["site"]))
    check_findings(report, case, docs)
    check_policy_cost(report, docs)
    check_review(report, docs)
    check_mentions(report, docs)
    typed = report["micro"]["spans_typed"]
    assert_holds(
        evaluation.headline(),
        {f"typed_{name}": typed[name] for name in ("precision", "recall", "f1")}
        | {"over_redacted_chars": report["micro"]["chars"]["fp"]},
    )


def check_findings(report, case, docs):
    crossing = 0
    for d in docs:
        spans = {p.triple: p for p in d.predictions}.values()
        crossing += sum(
            any(p.type != q.type and p.positions & q.positions for q in spans) for p in spans
        )
    assert report["findings"]["cross_type_overlaps"] == crossing
    assert report["findings"]["documents_without_predictions"] == len(docs) - len(case.predictions)
    distinct = {
        "gold": sum(len(d.annotated) for d in docs),
        "predictions": sum(len({p.triple for p in d.predictions}) for d in docs),
    }
    for side, count in distinct.items():
        read = sum(len(r["entities"]) for r in getattr(case, side))
        assert_holds(report["spans"][side], {"read": read, "scored": count})
        assert sum(report["spans"][side]["set_aside"].values()) == read - count


def check_policy_cost(report, docs):
    visible = {p.type for d in docs for p in d.kept if p not in d.masking}
    assert set(report["policy_cost"]["per_type"]) == visible
    for name in visible:
        also = [[p for p in d.kept if p.type == name] for d in docs]
        pairs = [
            (d.leaked_under(d.masking), d.leaked_under(d.masking + more))
            for d, more in zip(docs, also, strict=True)
        ]
        cost = report["policy_cost"]["per_type"][name]
        assert cost["documents"] == sum(bool(before and not after) for before, after in pairs)
        assert cost["chars"] == sum(len(before - after) for before, after in pairs)


def check_review(report, docs):
    total = Counter()
    for d in docs:
        accepted = [p for p in d.active if oracle.decision(p, d.settings) != "review"]
        triples = {p.triple for p in accepted}
        waiting = len({p.triple for p in d.active} - triples)
        total.update(
            review_spans=waiting,
            review_documents=waiting > 0,
            accepted_spans=len(triples),
            judged=len(d.distinct(accepted)),
            leaking_if_released=bool(d.leaked_under(accepted)),
            right=sum(map(d.is_right, d.distinct(accepted))),
        )
    precision = oracle.ratio(total.pop("right"), total.pop("judged"))
    assert_holds(report["review"], {**total, "accepted_precision": precision})


def check_mentions(report, docs):
    mentions = [((d.id, g.entity or g.triple), g, d) for d in docs for g in d.gold]
    entities = {key for key, _, _ in mentions}
    exposed = {key for key, g, d in mentions if g.positions & d.leaked}
    expected = {"entities": len(entities), "protected": len(entities - exposed)}
    linked = any(g.entity for _, g, _ in mentions)
    assert_holds(report["all_mentions"], expected if linked else None)


@settings(max_examples=20)
@given(cases, batch_sizes)
def test_files_in_small_batches_give_the_same_figures(case, batch_bytes):
    with tempfile.TemporaryDirectory() as folder:
        docs = case.documents()
        case.gold, case.predictions = write_inputs(Path(folder), case.gold, case.predictions)
        with mock.patch.object(batches, "BATCH_BYTES", batch_bytes):
            check_report(case.evaluation().to_dict(), docs)


@settings(max_examples=30)
@given(cases)
def test_every_point_of_every_curve_equals_a_full_evaluation(case):
    evaluation, levels = case.evaluation(), case.settings.threshold
    for name in [None, *{p.type for d in case.documents() for p in d.predictions}]:
        others = {k: v for k, v in levels.items() if not (k and name and k.upper() == name)}
        curve = evaluation.threshold_curve(name)
        leakage = rows(evaluation.leakage_curve(name), "threshold", "leaking_documents")
        scores = {p.score for d in case.documents() for p in d.predictions} - {None}
        # A row holds from just above the row before it, so this also finds a missing row.
        for level in {*curve["threshold"], *scores, 0.4}:
            docs = case.documents(threshold=others | {name: level})
            total = sum((d.counts() for d in docs), Counter())
            leaking = sum(bool(d.leaked) for d in docs)
            assert rows(curve[curve["threshold"] >= level])[0][1:] == (
                leaking,
                leaking / len(docs),
                total["fp"],
                total["predicted"],
                oracle.ratio(total["typed"], total["predicted"]),
                oracle.ratio(total["found"], total["gold"]),
            )
            assert next(count for at, count in leakage if at >= level) == leaking


@settings(max_examples=20)
@given(cases)
def test_every_point_of_the_acceptance_curve_equals_the_review_band(case):
    case.settings.accept.clear()
    evaluation = case.evaluation()
    for level, *point in rows(evaluation.acceptance_curve()):
        band = evalcore.Evaluation(
            unwrap(evaluation).under(evaluation.contract.replace(accept=level))
        )
        names = ("accepted_coverage", "accepted_precision", "review_spans")
        assert point == [band.review()[n] for n in (*names, "review_documents_per_thousand")]


@settings(max_examples=40)
@given(cases)
def test_the_contract_decides_each_span_as_the_engine_does(case):
    evaluation = case.evaluation()
    for applied, given_ in zip(
        evaluation.contract.apply(case.predictions), case.predictions, strict=True
    ):
        expected, spans = set(), oracle.spans_of(given_["entities"], case.settings.label_map)
        accepted = {p.triple for p in spans if oracle.decision(p, case.settings) == "accepted"}
        for before, after in zip(given_["entities"], applied["entities"], strict=True):
            for p in oracle.spans_of([before], case.settings.label_map):
                alone = oracle.decision(p, case.settings)
                has_accepted_duplicate = alone == "review" and p.triple in accepted
                assert after["decision"] == ("accepted" if has_accepted_duplicate else alone)
                assert after["masked"] == (after["decision"] in ("review", "accepted"))
                expected.add((*p.triple, p.score, alone))
        shown = {
            (s.type, s.start, s.end, s.score, s.outcome)
            for s in evaluation.document(given_["document_id"]).marks
            if s.side == "predicted"
        }
        # The run leaves out a copy that can never matter, but no span and no mask.
        assert shown <= expected
        for decisions in (("accepted",), ("accepted", "review"), ("preserved",)):
            ours, theirs = ({s[:3] for s in of if s[4] in decisions} for of in (shown, expected))
            assert ours == theirs


def _discontinuous(random):
    cuts = sorted(random.sample(range(21), random.choice([2, 4, 6])))
    parts = list(zip(cuts[::2], cuts[1::2], strict=True))
    return span(cuts[0], cuts[-1], random.choice(["NAME", "ID"]), fragments=parts)


@settings(max_examples=25)
@given(st.randoms(use_true_random=True), batch_sizes)
def test_brat_fragments_leave_their_gaps_out(random, batch_bytes):
    texts = {f"d{n}": "".join(random.choices("abé-", k=20)) for n in range(3)}
    sides = {"gold": [], "predictions": []}
    with tempfile.TemporaryDirectory() as root:
        for side, records in sides.items():
            (folder := Path(root, side)).mkdir()
            for name, text in texts.items():
                drawn = [_discontinuous(random) for _ in range(random.randint(1, 3))]
                spans = list({(s["start"], s["end"]): s for s in drawn}.values())
                records.append(record(name, spans, text))
                lines = [
                    f"T{n}\t{s['entity_type']} {';'.join(f'{a} {b}' for a, b in s['fragments'])}"
                    f"\t{' '.join(text[a:b] for a, b in s['fragments'])}\n"
                    for n, s in enumerate(spans, 1)
                ]
                (folder / f"{name}.txt").write_text(text, encoding="utf-8")
                (folder / f"{name}.ann").write_text("".join(lines), encoding="utf-8")
        with mock.patch.object(batches, "BATCH_BYTES", batch_bytes):
            evaluation = scored(Path(root, "gold"), Path(root, "predictions")).evaluate()
    docs = oracle.documents(*sides.values(), oracle.Settings())
    check_report(evaluation.to_dict(), docs)
    last = evaluation.threshold_curve().iloc[-1]
    assert last["leaking_documents"] == sum(bool(d.leaked) for d in docs)
    assert last["over_redacted_chars"] == sum(d.counts()["fp"] for d in docs)
    assert evaluation.confusion().query("gold_type != '(spurious)'")["spans"].sum() == sum(
        len(d.gold) for d in docs
    )


@pytest.mark.parametrize("batch_bytes", [1, batches.BATCH_BYTES])
def test_a_string_that_is_not_in_the_text_is_a_false_positive_that_masks_nothing(batch_bytes):
    gold = [record(name, [span(0, 3), span(8, 11)], "Ann met Bob") for name in "ab"]
    said = {"a": ["Ann", "Zed"], "b": ["Yan", "Xi"]}
    predictions = [record(n, [{"text": s, "type": "NAME"} for s in of]) for n, of in said.items()]
    with mock.patch.object(batches, "BATCH_BYTES", batch_bytes):
        evaluation = scored(gold, predictions).evaluate()
    micro = {
        "chars": {"tp": 3, "fp": 0, "fn": 9},
        "spans_overlap": {"gt_matched": 1, "pred_matched": 1, "pred_total": 4},
        "spans_typed": {"tp": 1, "fp": 3, "fn": 3},
    }
    assert_holds(evaluation.to_dict(), {"micro": micro, "causes": {oracle.NEVER: 3}})
    assert set(rows(evaluation.confusion())) == {
        ("NAME", "NAME", 1),
        ("NAME", "(missed)", 3),
        ("(spurious)", "NAME", 3),
    }
    assert evaluation.boundary_errors().empty


@pytest.mark.parametrize("counted", ["ADDRESS", "POSTCODE"])
def test_a_perfect_model_stays_perfect_when_nested_gold_is_filtered(counted):
    spans = [span(0, 13, "ADDRESS"), span(9, 13, "POSTCODE")]
    run = scored([record("a", spans, "1 Elm St 4815")], [record("a", spans)])
    assert set(run.evaluate(gold_types=counted).metrics()["micro"]) == {1.0}
