"""Whatever in an input could change the answer is either used or reported."""

import io
import json
import re
import zipfile

import openpyxl
import pytest
from openpyxl.styles import Font
from support import FIXTURES, cli, cli_json, read_json, scored, write_inputs

from evalcore.read.options import Upload

# The model found only the first Zorb, so searching for its quote would hide a leak.
TEXT = "Hi Zorb and Zorb, met Quux"
FIRST, SECOND = (3, 7, "NAME"), (12, 16, "NAME")


def span(start=3, end=7, **fields):
    return {"start": start, "end": end, "label": "NAME", **fields}


def upload(name, *lines):
    return Upload(name, "\n".join(lines).encode())


def archive(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return Upload("a.zip", stream.getvalue())


def workbook(edit=lambda book: None, **sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    edit(book)
    book.save(stream)
    return Upload("a.xlsx", stream.getvalue())


def for_both(**fields):
    return [{"id": name, **fields} for name in "ab"]


GOLD = for_both(text=TEXT, entities=[span(), span(12, 16)])
NOTHING = [{"id": "a", "entities": []}]
ROWS = [["document_id", "start", "end", "label"], ["a", *FIRST]]


@pytest.mark.parametrize(
    "offsets",
    [
        {"position": [3, 7]},
        {"position": [3.0, 7.0]},
        {"position": "3-7"},
        {"span": [3, 7]},
        {"offsets": [[3, 7]]},
        {"where": {"to": 7, "from": 3}},
        {"locations": [{"offset": 3, "length": 4}]},
        {"s": 3, "e": 7, "id": 1},
        {"rank": 1, "at": [3, 7]},
        {"s": "3", "e": "7"},
        {"bounds": "(3, 7)"},
        {"char_ids": [3, 7]},
        {"char_interval": {"start": 3, "end": 7}},
        {"index": 3},
    ],
    ids=str,
)
def test_offsets_are_read_wherever_the_quote_confirms_them(read, offsets):
    corpus = read(GOLD, for_both(entities=[{"type": "NAME", "value": "Zorb", **offsets}]))
    assert corpus.spans("predictions")["a"] == [FIRST]


@pytest.mark.parametrize("lists", [{"offsets": [[3, 7]]}, {"start": [3], "end": [7]}])
def test_offsets_in_lists_beside_the_spans(read, lists):
    corpus = read(GOLD, for_both(entities=[{"type": "NAME", "text": "Zorb"}], **lists))
    assert corpus.spans("predictions")["a"] == [FIRST]


def test_offsets_of_spans_that_are_grouped_by_type(read):
    corpus = read(GOLD, for_both(entities={"NAME": [{"text": "Zorb", "position": [3, 7]}]}))
    assert corpus.spans("predictions")["a"] == [FIRST]


def test_offsets_of_spans_that_are_keyed_by_document(read):
    spans = [{"type": "NAME", "text": "Zorb", "position": [3, 7]}]
    assert read(GOLD, {"a": spans, "b": spans}).spans("predictions") == {"a": [FIRST], "b": [FIRST]}


@pytest.mark.parametrize("saved_as", [json.dumps, lambda answer: answer])
@pytest.mark.parametrize(
    "answer",
    [
        {"entities": [span(text="Zorb")]},
        [{"word": "Zorb", "type": "NAME", "span": [3, 7]}],
        [{"text": "Zorb", "type": "NAME", "offset": "3"}],
        {"NAME": [{"text": "Zorb", "start_index": 3, "end_index": 7}]},
        {"NAME": [["Zorb", 3, 7]]},
        {"Zorb": [3, 7, "NAME"]},
        {"Zorb": {"type": "NAME", "position": [3, 7]}},
        {"text": ["Zorb"], "label": ["NAME"], "start": [3], "end": [7]},
        [["NAME", "Zorb", [3, 7]]],
    ],
    ids=str,
)
def test_the_offsets_in_an_answer_are_used(read, answer, saved_as):
    corpus = read(GOLD, for_both(response=saved_as(answer)))
    assert corpus.spans("predictions")["a"] == [FIRST]
    assert not corpus.reading.findings


@pytest.mark.parametrize(
    ("positions", "expected", "corrected"),
    [
        ([[3, 7], [12, 16]], [FIRST, SECOND], 0),
        ([[10, 14]], [SECOND], 2),
        ([[-1, -1]], [FIRST], 2),
        ([[10**12, 10**13]], [SECOND], 2),
        ([[0, 4], [1, 5], [2, 6]], [FIRST, SECOND], 4),
    ],
)
def test_wrong_offsets_mask_no_more_mentions_than_are_listed(read, positions, expected, corrected):
    answers = for_both(output=json.dumps([{"text": "Zorb", "type": "NAME", "at": positions}]))
    corpus = read(GOLD, answers)
    assert corpus.spans("predictions")["a"] == expected
    assert corpus.reading.findings["corrected_offsets"] == corrected
    searched = read(GOLD, answers, format="llm")
    assert searched.spans("predictions")["a"] == [FIRST, SECOND]
    assert "offsets were ignored" in searched.warnings


def test_strings_with_only_an_id_or_a_score_are_still_searched_for(read):
    corpus = read(GOLD, for_both(entities=[{"type": "NAME", "text": "Zorb", "n": 1, "score": 1}]))
    assert corpus.spans("predictions")["a"] == [FIRST, SECOND]


def test_null_offsets_do_not_hide_nested_ones(refusal):
    nested = span(None, None, text="Zorb", position=[3, 7])
    assert "start is missing" in refusal(GOLD, for_both(entities=[nested]))


@pytest.mark.parametrize(
    ("source", "fields"),
    [
        (for_both(entities=[span(p=[0.5, 0.1])]), "score=p.0"),
        (for_both(entities=[span()], p=[0.5]), "score=p"),
        (for_both(entities=[list(FIRST)], p=[0.5]), "score=p"),
        (for_both(tokens=[span(label="B-NAME"), span(8, 26, label="O")], p=[0.5, 1]), "score=p"),
        (for_both(offset_mapping=[[3, 7], [8, 26]], tags=["B-NAME", "O"], p=[0.5, 1]), "score=p"),
        (
            for_both(tokens=["Hi", "Zorb"], tags=["O", "B-NAME"], p=[0.9, 0.5]),
            "score=p",
        ),
        (for_both(i=[3], j=[7], k=["NAME"], p=[0.5]), "start=i end=j type=k score=p"),
        (upload("a.csv", "id,At,label,score", 'a,"(3, 7)",NAME,0.5'), "start=At.0 end=At.1"),
        (
            upload("a.tsv", "doc\tword\ttag\tp", "a\tHi\tO\t1", "a\tZorb\tB-NAME\t0.5"),
            "score=p",
        ),
    ],
)
def test_named_lists_are_read(read, source, fields):
    corpus = read(GOLD, source, field=fields.split())
    assert corpus.spans("predictions", "start", "end", "label", "score")["a"] == [(*FIRST, 0.5)]


def test_a_named_field_that_gives_nothing_is_refused(refusal):
    assert "one value for each span" in refusal(
        GOLD, for_both(entities=[span()], p=[0.5, 0.1]), field="score=p"
    )
    assert "no scores can be read from 'p'" in refusal(
        GOLD, for_both(entities=[span()], p=0.5), field="score=p"
    )
    assert "DIRECT, QUASI or NO_MASK" in refusal(GOLD, NOTHING, gold_field="identifier=label")


@pytest.mark.parametrize(
    "gold",
    [
        [{"id": "a", "text": TEXT, "entities": [span(k="Direct"), span(12, 16, k="quasi")]}],
        upload(
            "a.csv",
            "id,document_text,start,end,label,K",
            f'a,"{TEXT}",3,7,NAME,direct identifier',
            "a,,12,16,NAME,QUASI",
        ),
    ],
)
def test_the_identifier_role(read, gold):
    corpus = read(gold, NOTHING, gold_field="identifier=k")
    assert corpus.spans("gold", "start", "identifier") == {"a": [(3, "direct"), (12, "quasi")]}


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"entities": [span(children=[span(12, 16)])]}, "'entities.children'"),
        ({"entities": [span()], "extra": {"found": [span(12, 16)]}}, "'extra.found'"),
        ({"entities": [span(mentions=[{"start": 12, "end": 16}])]}, "'mentions'"),
        ({"entities": [span(Quux=[span(12, 16)])]}, "nested spans under a field"),
        ({"entities": [{"text": "Zorb", "offsets": [[3, 7], [12, 16]]}]}, "several ranges"),
    ],
)
def test_nested_spans_that_are_not_read_get_a_warning(read, fields, words):
    assert words in read(for_both(text=TEXT, **fields), NOTHING).warnings


@pytest.mark.parametrize("saved_as", [list, lambda records: upload("a.json", json.dumps(records))])
@pytest.mark.parametrize(
    "fields",
    [
        {"entities": [span(children=[span(12, 16)])]},
        {"extra": {"found": [span(12, 16)]}},
        {"more_entities": [span(12, 16)]},
    ],
)
def test_unread_gold_spans_are_reported_in_any_record(read, fields, saved_as):
    gold = [{"id": n, "text": TEXT, "entities": [span()]} for n in range(300)]
    gold[250] |= fields
    corpus = read(saved_as(gold), [{"id": 0, "entities": []}])
    assert corpus.reading.findings["unread_gold_spans"] == 1


def doccano(**members):
    def line(name, spans):
        return json.dumps({"id": name, "text": TEXT, "label": spans})

    return archive({f"{m}.jsonl": "\n".join(map(line, "abc", rows)) for m, rows in members.items()})


SPLIT_WORK = doccano(ann=[[FIRST], [], []], bo=[[], [SECOND], []])


@pytest.mark.parametrize("annotator", [None, "ann,bo", "bo,ann"])
def test_an_empty_version_gives_way_to_a_filled_one(read, annotator):
    corpus = read(SPLIT_WORK, NOTHING, annotator=annotator)
    assert corpus.spans("gold") == {"a": [FIRST], "b": [SECOND], "c": []}
    assert corpus.reading.findings == {"unfinished_versions": 2, "empty_annotations": 1}


def test_an_empty_version_that_was_chosen_is_not_clean(read):
    assert (
        read(SPLIT_WORK, NOTHING, annotator="ann").reading.findings["gold_without_span_list"] == 1
    )
    assert list(read(SPLIT_WORK, NOTHING, annotator="ann", unannotated="skip").documents) == [
        "a",
        "c",
    ]
    confirmed = read(SPLIT_WORK, NOTHING, annotator="ann,bo", unannotated="clean")
    assert (confirmed.spans("gold")["b"], confirmed.warnings) == ([], "")


def cas(start, end, label):
    sofa = {"%ID": 1, "%TYPE": "uima.cas.Sofa", "sofaString": TEXT}
    found = {"%TYPE": "custom.PHI", "begin": start, "end": end, "label": label}
    return json.dumps({"%FEATURE_STRUCTURES": [sofa, found]})


@pytest.mark.parametrize(
    ("curation", "annotation", "expected", "unfinished"),
    [
        ("CURATION_FINISHED", "IN_PROGRESS", SECOND, 0),
        ("CURATION_IN_PROGRESS", "FINISHED", FIRST, 0),
        ("CURATION_IN_PROGRESS", "IGNORE", SECOND, 1),
    ],
)
def test_inception_states_choose_the_version(read, curation, annotation, expected, unfinished):
    states = {
        "source_documents": [{"name": "a.txt", "state": curation}],
        "annotation_documents": [{"name": "a.txt", "user": "ann", "state": annotation}],
    }
    project = {
        "export/exportedproject.json": json.dumps(states),
        "export/annotation/a.txt/ann.json": cas(*FIRST),
        "export/curation/a.txt/CURATION_USER.json": cas(*SECOND),
    }
    corpus = read(archive(project), NOTHING)
    assert corpus.spans("gold") == {"a": [expected]}
    assert corpus.reading.findings["gold_without_span_list"] == unfinished


def test_label_studio_annotations_never_pass_for_a_model(read, refusal):
    result = [{"value": {"start": 3, "end": 7, "labels": ["NAME"]}}]
    tasks = for_both(data={"text": TEXT}, annotations=[{"completed_by": 1, "result": result}])
    with_ids = [task | {"predictions": [5]} for task in tasks]
    for sources in ((with_ids,), (with_ids, with_ids), (GOLD, with_ids)):
        assert "only the ids of its predictions" in refusal(*sources, annotator=None)
    assert read(with_ids, NOTHING).spans("gold")["a"] == [FIRST]
    assert read(GOLD, with_ids, annotator="1").warnings == ""
    assert "human annotations were read as the predictions" in read(GOLD, tasks).warnings
    from_api = [task | {"predictions": [{"id": 5, "result": result}]} for task in tasks]
    assert read(GOLD, {"total": 2, "tasks": from_api}).spans("predictions")["a"] == [FIRST]


@pytest.mark.parametrize(
    ("gold_id", "predicted_id"), [("a.xml", "a"), ("a", "notes/a.TXT"), ("a.xml", "a.txt.out")]
)
def test_ids_pair_without_their_extensions(read, gold_id, predicted_id):
    corpus = read([GOLD[0] | {"id": gold_id}], [{"id": predicted_id, "entities": [span()]}])
    assert corpus.spans("predictions") == {gold_id: [FIRST]}


def test_one_record_never_serves_two_documents(refusal):
    gold = [GOLD[0] | {"id": name} for name in ("a.txt", "a.xml")]
    assert "several gold documents have this id" in refusal(gold, NOTHING)


def test_a_tool_s_ids_that_contradict_the_user_s_get_a_warning(read):
    gold = [{"id": n, "text": TEXT, "meta": {"note_id": 3 - n}, "spans": []} for n in (1, 2)]
    predictions = [{"note_id": n, "spans": []} for n in (1, 2)]
    assert "--field id=note_id --gold-field id=meta.note_id" in read(gold, predictions).warnings


def test_ids_that_contradict_each_other_only_late_get_a_warning(read):
    gold = [{"id": n, "text": TEXT, "meta": {"note_id": n}, "spans": []} for n in range(300)]
    predictions = [{"id": n, "note_id": n + (n > 250), "spans": []} for n in range(299)]
    assert "pairs them differently" in read(gold, predictions).warnings


def test_a_one_word_footnote_is_not_quoted(refusal):
    message = refusal(GOLD, upload("a.csv", "id,start,end,label", "a,3,7,NAME", "Quux,,,"))
    assert "line 3" in message and "Quux" not in message


@pytest.mark.parametrize("footnote", ["Quux,,,", "*Quux,,,", "Quux is the son,,,check"])
def test_a_footnote_in_the_gold_is_not_a_bad_document(read, footnote):
    gold = upload("a.csv", "id,start,end,label", "n1,3,7,NAME", footnote)
    texts, predictions = [{"id": "n1", "text": TEXT}], [{"id": "n1", "entities": []}]
    corpus = read(gold, predictions, texts, skip_bad_documents=True)
    assert not corpus.reading.bad_documents and "has a remark" in corpus.warnings


@pytest.mark.parametrize(
    ("state", "unfinished"),
    [({"status": "In progress"}, 2), ({"is_confirmed": False}, 2), ({"status": "done"}, 0)],
)
def test_gold_that_says_it_is_unfinished_is_not_clean(read, state, unfinished):
    corpus = read(for_both(text=TEXT, entities=[span()], **state), NOTHING)
    assert corpus.reading.findings["gold_without_span_list"] == unfinished


def test_an_empty_label_studio_annotation_with_a_draft_is_not_clean(read):
    tasks = for_both(data={"text": TEXT}, annotations=[{"result": []}], drafts=[{"id": 1}])
    assert read(tasks, NOTHING).reading.findings["gold_without_span_list"] == 2


@pytest.mark.parametrize(
    "gold",
    [
        for_both(text=TEXT, entities=[span()], status="Discarded"),
        for_both(text=TEXT, entities=[span()], meta={"annotation_status": "rejected"}),
        for_both(text=TEXT, tokens=[span(label="B-NAME")], status="incomplete"),
        for_both(document_text=TEXT, status="in progress", **span()),
        for_both(
            data={"text": TEXT},
            annotations=[{"id": 4, "result": [{"value": span(labels=["NAME"])}]}],
            drafts=[{"annotation": 4}],
        ),
        for_both(
            data={"text": TEXT},
            annotations=[{"last_action": "rejected", "result": [{"value": span(labels=["NAME"])}]}],
        ),
    ],
)
def test_unfinished_gold_with_some_spans_is_not_clean(read, gold):
    assert read(gold, NOTHING).reading.findings["gold_without_span_list"] == 2


@pytest.mark.parametrize(
    "fields",
    [
        {
            "fields": {"text": TEXT},
            "suggestions": {"pii": {"value": [span()]}},
            "responses": {"pii": [{"value": [span(), span(12, 16)], "user_id": "u"}]},
        },
        {"text": TEXT, "pii.suggestion": [span()], "pii.responses": [[span(), span(12, 16)]]},
        {"text": TEXT, "prediction": [span()], "annotation": [span(), span(12, 16)]},
    ],
)
def test_argilla_s_suggestions_are_never_taken_for_the_gold(fields, tmp_path):
    inputs = write_inputs(tmp_path, for_both(**fields), for_both(entities=[span()]))
    flags, report = assert_the_way_out_works(*inputs)
    assert flags and report["leakage"]["total_leaked_chars"] == 2 * len("Zorb")


@pytest.mark.parametrize(
    "response",
    [
        {"Entities": [{"BeginOffset": 3, "EndOffset": 7, "Type": "NAME", "Score": 0.9}]},
        {
            "result": {
                "findings": [
                    {
                        "infoType": {"name": "NAME"},
                        "location": {"byteRange": {"start": "3", "end": "7"}},
                    }
                ]
            }
        },
        [
            {"candidates": [{"content": {"parts": [{"text": piece}]}}]}
            for piece in ('[{"text": "Zorb", "ty', 'pe": "NAME", "start": 3, "end": 7}]')
        ],
    ],
)
def test_a_service_s_reply_is_read_from_a_field_named_response(read, response):
    assert read(GOLD, for_both(response=response)).spans("predictions")["a"] == [FIRST]


@pytest.mark.parametrize(
    "decision",
    [{"is_pii": False}, {"action": "KEEP"}, {"answer": "reject"}, {"replacement": "Zorb"}],
)
@pytest.mark.parametrize("as_answer", [True, False])
def test_a_span_that_the_system_decided_to_keep_leaks(tmp_path, decision, as_answer):
    spans = [span(text="Zorb", replacement="Mira"), span(12, 16, text="Zorb", **decision)]
    fields = {"output": json.dumps(spans)} if as_answer else {"entities": spans}
    report = cli_json("score", *write_inputs(tmp_path, GOLD, for_both(**fields)))
    assert report["leakage"]["total_leaked_chars"] == 2 * len("Zorb")


@pytest.mark.parametrize(
    "rest", [{"keep": [{"text": "Zorb", "type": "NAME"}]}, {"clean": " ".join([TEXT] * 4)}]
)
def test_what_an_answer_leaves_visible_is_not_a_span(read, rest):
    answer = {"entities": [{"text": "Quux", "type": "NAME"}], **rest}
    corpus = read(GOLD, for_both(output=json.dumps(answer)))
    assert corpus.spans("predictions")["a"] == [(22, 26, "NAME")]
    assert corpus.reading.findings["partly_read_outputs"] == 2


@pytest.mark.parametrize(
    "status",
    [{"raw": {"choices": [{"finish_reason": "length"}]}}, {"meta": {"stop_reason": "max_tokens"}}],
)
def test_a_token_limit_is_found_under_any_field(tmp_path, status):
    predictions = for_both(redacted_text="Hi [NAME] and [NAME], met Qu", **status)
    report = cli_json("score", *write_inputs(tmp_path, GOLD, predictions))
    assert report["leakage"]["rewritten_documents"] == 2


def test_the_files_of_an_aws_redaction_job_are_redacted_text(tmp_path):
    gold, _ = write_inputs(tmp_path, GOLD, NOTHING)
    (tmp_path / "job").mkdir()
    for name in "ab":
        (tmp_path / "job" / f"{name}.txt.out").write_text("Hi **** and Zorb, met Quux")
    report = cli_json("score", gold, tmp_path / "job")
    assert report["leakage"]["total_leaked_chars"] == 2 * len("Zorb")


@pytest.mark.parametrize(("field", "unfinished"), [("annotation_status", 2), ("status", 0)])
def test_only_the_annotations_own_status_counts_in_metadata(read, tmp_path, field, unfinished):
    gold = for_both(text=TEXT, entities=[span()], metadata={field: "pending"})
    findings = read(*write_inputs(tmp_path, gold, NOTHING)).reading.findings
    assert findings.get("gold_without_span_list", 0) == unfinished


def test_a_folder_with_two_kinds_of_label_studio_export_is_refused(refusal):
    samples = FIXTURES / "format-samples"
    assert "Give only one" in refusal(samples / "jsonl" / "gold.jsonl", samples / "label-studio")


def test_a_format_s_own_text_field_is_not_a_second_version(read):
    samples = FIXTURES / "format-samples"
    corpus = read(samples / "jsonl" / "gold.jsonl", samples / "gretel" / "finance.parquet")
    assert corpus.spans("predictions") and "copy of each document" not in corpus.warnings


def test_a_redacted_text_that_is_no_string_is_refused(refusal):
    assert "must be a string" in refusal(GOLD, for_both(redacted_text=["Hi [NAME]"]))


def test_gold_spans_on_another_sheet_are_refused(read, refusal):
    rows = [[*ROWS[0], "document_text"], [*ROWS[1], TEXT]]
    book = workbook(one=rows, two=[["a", *SECOND]])
    assert "'two' may hold gold spans" in refusal(book, NOTHING)
    assert read(book, NOTHING, layer="one").spans("gold") == {"a": [FIRST]}
    assert "and not 'notes'" in read(workbook(one=rows, notes=[["Done", 2]]), NOTHING).warnings


@pytest.mark.parametrize(
    "rows",
    [
        [*[["Batch two"]] * 40, ROWS[0], ["b", 12, 16, "CITY"]],
        [*[[]] * 40, ["b", 12, 16, "CITY"]],
        [["a", "Quux", "NAME"]],
        [["a", "12-16", "NAME"]],
        [*[[]] * 40, ["document_id", "value", "type"], ["b", "Quux", "CITY"]],
    ],
)
def test_gold_spans_anywhere_on_another_sheet_are_refused(refusal, rows):
    assert "'two' may hold gold spans" in refusal(workbook(one=ROWS, two=rows), NOTHING, GOLD)


@pytest.mark.parametrize(
    "table",
    [
        workbook(S=[["a", *SECOND], *ROWS]),
        workbook(S=[ROWS[0], [*ROWS[1], *[None] * 30, "a", *SECOND]]),
        upload("a.csv", "a,12,16,NAME", "id,start,end,label", "a,3,7,NAME"),
    ],
)
def test_spans_above_or_beside_a_table_are_reported(read, refusal, table):
    assert "seems to hold a span" in refusal(table, NOTHING, GOLD)
    assert "seems to hold a span" in read(GOLD, table).warnings


def test_totals_above_a_table_are_not_spans(read):
    book = workbook(S=[["Exported", "on", 2024, 12], ["NAME", 1, 100], *ROWS])
    assert read(book, NOTHING, GOLD).spans("gold")["a"] == [FIRST]


@pytest.mark.parametrize(
    "footnote",
    [
        ["Quux", 3],
        ["Quux is the son", 3],
        ["Quux is the son", "see above"],
        ["Quux is the son", 3, 7],
        ["Quux is the son", 3, None, "NAME"],
    ],
)
@pytest.mark.parametrize("flags", [[], ["--skip-bad-documents"]])
@pytest.mark.parametrize("is_gold", [True, False])
def test_a_footnote_with_numbers_is_never_shown(tmp_path, footnote, flags, is_gold):
    records = [{"id": "n1", "text": TEXT, "entities": [span()]}]
    other, _ = write_inputs(tmp_path, records, records)
    book = tmp_path / "a.xlsx"
    book.write_bytes(workbook(S=[ROWS[0], ["n1", *FIRST], footnote]).content)
    inputs = [book, other, "--texts", other] if is_gold else [other, book]
    result = cli("score", *inputs, *flags, "--out", tmp_path / "run")
    stored = "".join(path.read_text() for path in tmp_path.glob("run/*.json"))
    written = " ".join((result.stdout + result.stderr + stored).split())
    assert "row 3" in written and "Quux" not in written


def test_a_gold_row_without_content_is_not_quoted(refusal):
    table = upload("a.csv", "id,document_text,start,end", "a,Hi Zorb,3,7", "*Quux,,,")
    message = refusal(table, NOTHING, skip_bad_documents=True)
    assert "line 3" in message and "Quux" not in message


def test_a_nested_id_that_is_not_used_is_named(read):
    gold = [{"text": TEXT, "meta": {"note_id": name}, "spans": []} for name in "ab"]
    assert "--gold-field id=meta.note_id" in read(gold, for_both(entities=[])).warnings


@pytest.mark.parametrize(
    "table",
    [
        workbook(S=[*ROWS, [], ["Quux is the son"]]),
        upload("a.csv", "id,start,end,label", "a,3,7,NAME", "Ask Quux"),
        upload("a.csv", "id,start,end,label", "Ask Quux about these,,,", "a,3,7,NAME"),
        upload("a.csv", "id,entities", 'a,"[[3, 7, ""NAME""]]"', "Ask Quux,"),
    ],
)
def test_a_footnote_is_not_a_document(read, table):
    corpus = read(GOLD, table)
    assert corpus.spans("predictions")["a"] == [FIRST]
    assert "has a remark" in corpus.warnings and "Quux" not in corpus.warnings


def test_sheets_and_layers(read, refusal):
    book = workbook(one=ROWS, two=[["a", *SECOND]])
    assert "'one' of a.xlsx was read, and not 'two'" in read(GOLD, book).warnings
    assert read(GOLD, book, layer="one").warnings == ""
    assert "no input has a sheet named 'x'" in refusal(GOLD, book, layer="x").lower()
    assert "row 3 has cells" in read(GOLD, workbook(S=[*ROWS, ["b", *FIRST, None, 9]])).warnings
    tags = upload("a.conll", "Zorb B-NAME")
    assert "the tag column '5'" in refusal(tags, tags, layer="5")
    assert "--layer did nothing" in read(GOLD, NOTHING, layer="x").warnings


def test_styled_cells_far_from_the_table_are_not_read(read):
    def style(book):
        for row in range(1, 200):
            book["S"].cell(row, 16384).font = Font(bold=True)

    assert read(GOLD, workbook(style, S=ROWS)).spans("predictions")["a"] == [FIRST]


def test_a_conll_header_may_have_any_names(read, refusal):
    tags = upload("a.conll", "", "Wort\tEtikett\t", "Hi\tO", "Zorb\tB-NAME")
    corpus = read(tags, tags)
    assert list(corpus.spans("gold").values()) == [[FIRST]]
    assert "read as a header" in corpus.warnings
    table = upload("a.csv", "Wort,Etikett", "Hi,O", "Zorb,B-NAME")
    named = read(table, tags, gold_field=["text=Wort", "type=Etikett"])
    assert list(named.spans("gold").values()) == [[FIRST]]
    bare = upload("a.conll", "Quux\tNAME", "Hi\tO", "Zorb\tB-NAME")
    assert "line 1: the tag is not O" in refusal(bare, bare)


@pytest.mark.parametrize("labels", [("NAME", "Name"), ("Caf\u00e9", "Cafe\u0301")])
def test_gold_labels_that_look_alike_get_a_warning(labels):
    gold = for_both(text=TEXT, entities=[span(label=labels[0]), span(12, 16, label=labels[1])])
    assert "differ only in letter case" in " ".join(scored(gold, gold).manifest["warnings"])


# A switch has no value, and "or" or "If" starts an alternative to the flags before it.
FLAGS = re.compile(r"--[a-z-]+(?: [^\s,]*[^\s.,](?:,\S*[^\s.,])?)?")
SWITCHES = ("--skip-bad-documents", "--ignore-unknown-documents")


def suggested_flags(refusal):
    """Return the flags of the first sentence that has any, as a user would copy them."""
    sentences = re.split(r"\. | or ", " ".join(refusal.split()))
    found = next(filter(None, map(FLAGS.findall, sentences)), [])
    words = (flag.split() for flag in found)
    return [word for parts in words for word in (parts[:1] if parts[0] in SWITCHES else parts)]


def assert_the_way_out_works(*arguments, known_flags=()):
    """Follow each refusal's flags until the input is scored, and return the flags and report.

    Where a refusal leaves a name to the user, it must mention one of the `known_flags` that work.
    """
    flags = []
    for _ in range(3):
        result = cli("score", *arguments, *flags, "--json")
        if result.exit_code == 0:
            return flags, json.loads(result.stdout)
        if not (suggested := suggested_flags(result.stderr)):
            assert not flags, result.stderr
            return flags, None
        if known_flags and "=NAME" in result.stderr and not flags:
            assert known_flags[0] in result.stderr
            suggested = known_flags
        if "--texts" in suggested:  # Only the user can know the path.
            suggested = ["--texts", FIXTURES / "format-samples/jsonl/gold.jsonl"]
        flags += suggested
    pytest.fail(result.stderr)


@pytest.mark.parametrize(
    "predictions",
    [
        for_both(entities=[{"type": "NAME", "position": [3, 7]}]),
        for_both(entities=[{"type": "NAME", "value": "Zorb", "position": 3}]),
        for_both(hits=[{"type": "NAME", "text": "Zorb", "range": {"lo": 3, "hi": 7}}]),
        [{"id": n, "meta": {"note_id": m}, "entities": [span()]} for n, m in ((1, "b"), (2, "a"))],
        [{"meta": {"note_id": name}, "entities": [span()]} for name in "ba"],
    ],
)
def test_suggested_fields_give_the_right_answer(predictions, tmp_path):
    flags, report = assert_the_way_out_works(*write_inputs(tmp_path, GOLD, predictions))
    assert flags and report["leakage"]["total_leaked_chars"] == 8


def sample_inputs():
    """Yield the folder and the inputs of every sample, without the flags that it may need."""
    for kind in ("exports", "ordinary-files"):
        for name, case in read_json(FIXTURES / kind / "expected.json").items():
            folder = FIXTURES / kind / case.get("folder", name)
            arguments = " ".join(case["args"])
            inputs = re.sub(r" --(?!texts)\S+( [^-\s]\S*)?", "", arguments).split()
            known_flags = [word for word in case["args"] if word not in inputs]
            yield pytest.param(folder, inputs, known_flags, id=name)
    samples = FIXTURES / "format-samples"
    for name in read_json(samples / "expected.json")["samples"]:
        yield pytest.param(samples, [name, "jsonl/gold.jsonl"], [], id=f"gold {name}")
        yield pytest.param(samples, ["jsonl/gold.jsonl", name], [], id=name)


@pytest.mark.parametrize(("folder", "inputs", "known_flags"), list(sample_inputs()))
def test_the_flags_that_a_refusal_suggests_work_as_printed(
    folder, inputs, known_flags, monkeypatch
):
    monkeypatch.chdir(folder)
    assert_the_way_out_works(*inputs, known_flags=known_flags)
