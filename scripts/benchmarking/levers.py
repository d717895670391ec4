"""Measure what near misses, repeats and holding cost."""

import json
from statistics import median

from benchmarking.bench import Bench, require, show, summarize

_REPEATED_NAMES = (10_000, 100_000)


def levers(bench: Bench, size: int) -> None:
    """Time the whole `score --json` process with each lever, beside the same without it."""
    gold, spans = bench.inputs(size)
    tokens = bench.file(size, "scored-tokens.jsonl")
    on_spans, on_tokens = (gold, spans, "--threshold", 0.5), (gold, tokens, "--threshold", 0)
    commands = {
        "spans": on_spans,
        "--repeats": (*on_spans, "--repeats"),
        "--hold-above": (*on_spans, "--hold-above", 0.5),
        "tokens": on_tokens,
        "--near-misses": (*on_tokens, "--near-misses", 0.001),
    }
    rounds = [
        {name: bench.evalcore("score", *command) for name, command in commands.items()}
        for _ in range(bench.repeats)
    ]
    found = {name: summarize(measured[name] for measured in rounds) for name in commands}
    read = {name: found[name].output["spans"]["predictions"]["read"] for name in commands}
    expected = json.loads(bench.file(size, "near-misses.json").read_bytes())["near_misses"]
    require(read["--near-misses"] - read["tokens"] == expected, "the near misses are miscounted")
    for lever, without in (
        ("--repeats", "spans"),
        ("--hold-above", "spans"),
        ("--near-misses", "tokens"),
    ):
        after, before = found[lever], found[without]
        show(
            f"{lever} on {without}, {read[lever] - read[without]:,} predictions added",
            f"{after}, {after.seconds / before.seconds:.2f} times as long, "
            f"{after.cpu_seconds / before.cpu_seconds:.2f} times the CPU",
        )

    moves = [bench.work("moving", bench.stored_run(size)).output for _ in range(bench.repeats)]
    for step in moves[0]:
        show(step, f"{1000 * median(seconds[step] for seconds in moves):,.1f} ms of CPU")

    for names in _REPEATED_NAMES:
        timed = [bench.work("one_name", names).output for _ in range(bench.repeats)]
        require(timed[0]["leaked_chars"] == 0, "a repeat of the name was not masked")
        seconds = median(result["seconds"] for result in timed)
        show(f"--repeats, one name {names:,} times in a document", f"{seconds:.2f} s of CPU")
