"""Measure everything that needs no browser. Each docstring is printed as its section's heading."""

import json
import math
import shutil
from statistics import median

from benchmarking.bench import Bench, require, show, summarize

_CROWDED_SPANS = 5_000
_DOCUMENTS_IN_10_MB = 9_100


def scorers(bench: Bench, size: int) -> None:
    """Time evalcore and two other scorers from files to result, without imports."""
    gold, predictions = bench.inputs(size)
    work = {
        "evalcore": (gold, predictions),
        "nervaluate": (gold, predictions),
        "seqeval": (bench.file(size, "tags.jsonl"),),
    }
    rounds = [
        {name: bench.work(f"with_{name}", *inputs).output for name, inputs in work.items()}
        for _ in range(bench.repeats)
    ]
    bench.check(size, rounds[0]["evalcore"]["report"])
    # Tags cannot overlap, so seqeval's answer is compared with evalcore's on the same tags.
    on_tags = bench.work("with_evalcore", gold, bench.file(size, "tokens.jsonl")).output
    seconds = {name: median(found[name]["seconds"] for found in rounds) for name in work}
    show("evalcore", f"{seconds['evalcore']:.2f} s")
    for name, ours in (("nervaluate", rounds[0]["evalcore"]), ("seqeval", on_tags)):
        f1 = rounds[0][name]["f1"]
        require(math.isclose(f1, ours["f1"]), f"typed F1 is {ours['f1']}, and {f1} in {name}")
        times = seconds[name] / seconds["evalcore"]
        show(name, f"{seconds[name]:.2f} s, {times:.1f} times as long; the same F1, {f1:.4f}")


def semeval(bench: Bench, size: int) -> None:
    """Compare the CPU time of the `semeval` protocol with nervaluate's, without imports."""
    inputs = bench.inputs(size)
    rounds = [
        [bench.work(name, *inputs).output for name in ("with_semeval", "with_sorted_nervaluate")]
        for _ in range(bench.repeats)
    ]
    require(rounds[0][0]["counts"] == rounds[0][1]["counts"], "nervaluate's counts differ")
    for start in ("from spans", "from files"):
        ours, theirs = (
            median(result[start] for result in side) for side in zip(*rounds, strict=True)
        )
        show(start, f"{ours:.2f} s; nervaluate {theirs:.2f} s, {theirs / ours:.1f} times as long")
    for spans in (5_000, 50_000):
        crowded = bench.inputs(spans, "crowded-")
        found = [bench.work("with_semeval", *crowded).output for _ in range(bench.repeats)]
        require(found[0]["counts"]["strict"][0] == spans / 2, "half of the crowded spans are right")
        seconds = median(result["from spans"] for result in found)
        show(f"one document, {spans:,} overlapping spans a side", f"{seconds:.2f} s")


def score(bench: Bench, size: int) -> None:
    """Time the whole `score --json` process."""
    inputs = bench.inputs(size)
    rounds = [
        (bench.work("json_pass", *inputs), bench.evalcore("score", *inputs))
        for _ in range(bench.repeats)
    ]
    bare, ours = map(summarize, zip(*rounds, strict=True))
    bench.check(size, ours.output)
    show("input", f"{sum(path.stat().st_size for path in inputs) / 1e6:,.0f} MB")
    show("json.loads on each line", f"{bare.seconds:.2f} s")
    show("evalcore score --json", f"{ours}, {ours.seconds / bare.seconds:.2f} times json.loads")


def monitor(bench: Bench, size: int) -> None:
    """Time the whole `monitor` process on a batch, beside scoring that batch against gold."""
    gold, predictions = bench.inputs(size)
    run = bench.stored_run(10_000)
    rounds = [
        (bench.evalcore("score", gold, predictions), bench.evalcore("monitor", run, predictions))
        for _ in range(bench.repeats)
    ]
    scoring, monitoring = map(summarize, zip(*rounds, strict=True))
    require(monitoring.output["documents"] == size, "the whole batch is read")
    show("evalcore score --json", str(scoring))
    ratio = monitoring.seconds / scoring.seconds
    show("evalcore monitor --json", f"{monitoring}, {ratio:.2f} times as long")


def store(bench: Bench, size: int) -> None:
    """Time whole processes that store a run and open it."""
    path = bench.folder / str(size) / "stored"
    shutil.rmtree(path, ignore_errors=True)
    show("evalcore score --out", bench.evalcore("score", *bench.inputs(size), "--out", path))
    show("the run folder", f"{sum(file.stat().st_size for file in path.iterdir()) / 1e6:,.0f} MB")
    opened = summarize(bench.work("first_headline", path) for _ in range(bench.repeats))
    show("imports, open_run and the first headline", opened)
    reported = summarize(bench.evalcore("report", path) for _ in range(bench.repeats))
    bench.check(size, reported.output)
    show("evalcore report --json", reported)
    shutil.rmtree(path)


def interaction(bench: Bench, size: int) -> None:
    """Time each step of a session with a stored run, without imports."""
    rounds = [bench.work("interaction", bench.stored_run(size)) for _ in range(bench.repeats)]
    for step in rounds[0].output:
        show(step, f"{1000 * median(found.output[step] for found in rounds):,.0f} ms")
    show("peak memory", f"{summarize(rounds).megabytes:,.0f} MB")


def decisions(bench: Bench, size: int) -> None:
    """Time whole processes that tune, gate and compare."""
    run, other = bench.stored_run(size), bench.stored_run(size, "other-predictions")
    target = ("--max-leakage", 0.25)
    commands = {
        "tune": ("tune", run, *target),
        "tune --per-type": ("tune", run, *target, "--per-type"),
        "gate": ("gate", run, *target),
        "compare": ("compare", run, other, "--threshold", 0.5),
    }
    for name, command in commands.items():
        show(name, summarize(bench.evalcore(*command) for _ in range(bench.repeats)))


def ranking(bench: Bench, size: int) -> None:
    """Time whole processes that rank and combine five detectors."""
    runs = [bench.stored_run(size, f"detector-{number}") for number in range(5)]
    rounds = [
        (bench.evalcore("report", runs[0]), bench.evalcore("rank", *runs, "--combinations"))
        for _ in range(bench.repeats)
    ]
    one, ranked = map(summarize, zip(*rounds, strict=True))
    systems = ranked.output["systems"]
    union = next(row for row in systems if (len(row["members"]), row["votes"]) == (5, 1))
    expected = json.loads(bench.file(size, "union.json").read_bytes())
    require(union["leaked_chars"] == expected["leaked_chars"], "the union's leak is miscounted")
    show("report --json on one of them", one)
    times = ranked.seconds / one.seconds
    show(f"rank --combinations, {len(systems)} systems", f"{ranked}, {times:.1f} times the report")
    path = bench.folder / str(size) / "combined"
    shutil.rmtree(path, ignore_errors=True)
    combined = bench.evalcore("combine", *runs, "--out", path)
    leaked = combined.output["leakage"]["total_leaked_chars"]
    require(leaked == expected["leaked_chars"], "the stored union's leak is miscounted")
    show("combine, all five", combined)
    shutil.rmtree(path)


def formats(bench: Bench, size: int) -> None:
    """Time the whole `score --json` process on other input formats."""
    for names in (
        ("ai4privacy.jsonl", "predictions.jsonl"),
        ("ai4privacy.parquet", "predictions.jsonl"),
        ("nemotron.parquet", "predictions.jsonl"),
    ):
        scored = bench.evalcore("score", *(bench.file(size, name) for name in names))
        bench.check(size, scored.output)
        show(" and ".join(names), scored)
    gold, native = bench.inputs(size)
    table, tokens = bench.file(size, "table.csv"), bench.file(size, "tokens.jsonl")
    rounds = [
        (
            *(bench.evalcore("score", gold, path) for path in (native, table, tokens)),
            bench.work("json_pass", gold, tokens),
        )
        for _ in range(bench.repeats)
    ]
    spans, rows, tags, bare = map(summarize, zip(*rounds, strict=True))
    bench.check(size, rows.output)
    found = tags.output["micro"]["spans_typed"]
    expected = json.loads(bench.file(size, "tag-answers.json").read_bytes())
    require([found["tp"], found["fp"]] == expected, "the tags were not decoded to their spans")
    show("gold.jsonl and table.csv", f"{rows}, {rows.seconds / spans.seconds:.2f} times native")
    show(
        "gold.jsonl and tokens.jsonl", f"{tags}, {tags.seconds / bare.seconds:.2f} times json.loads"
    )


def extremes(bench: Bench, _: int) -> None:
    """Time one extreme document from files to result, without imports."""
    crowded = bench.inputs(_CROWDED_SPANS, "crowded-")
    long = bench.inputs(_DOCUMENTS_IN_10_MB, "long-")
    reports = []
    for what, inputs in (("5,000 overlapping spans a side", crowded), ("10 MB of text", long)):
        rounds = [bench.work("with_evalcore", *inputs).output for _ in range(bench.repeats)]
        reports.append(rounds[0]["report"])
        show(what, f"{median(found['seconds'] for found in rounds):.2f} s")
    require(reports[0]["micro"]["spans_typed"]["f1"] == 0.5, "half of the crowded spans are right")
    apart = bench.work("with_evalcore", *bench.inputs(_DOCUMENTS_IN_10_MB)).output["report"]
    bench.check(_DOCUMENTS_IN_10_MB, apart)
    same = reports[1]["micro"]["chars"]["fn"] == apart["micro"]["chars"]["fn"]
    require(same, "joining the documents changed what leaks")


def startup(bench: Bench, _: int) -> None:
    """Time `evalcore --help`."""
    helped = summarize(bench.work("help_imports") for _ in range(bench.repeats))
    show("the whole process", f"{helped.seconds:.2f} s")
    show("numerical or dashboard libraries imported", ", ".join(helped.output) or "none")
