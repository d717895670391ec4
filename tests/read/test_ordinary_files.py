"""Files as tools, pandas and spreadsheets write them, and others of the same kinds."""

import io
import json
import zipfile
from functools import reduce

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import FIXTURES, read_json

import evalcore
from evalcore.read.files import inputs
from evalcore.read.options import Upload
from evalcore.read.schema import UNLOCATED

FILES = FIXTURES / "ordinary-files"
CASES = read_json(FILES / "expected.json")
TEXT = "Zorb met Quux Vane"
ZORB, QUUX = (0, 4, "NAME"), (9, 18, "NAME")
BOTH = {"7": [ZORB, QUUX]}
SPANS = [{"start": a, "end": b, "label": label} for a, b, label in (ZORB, QUUX)]
GOLD = [{"id": 7, "text": TEXT, "entities": SPANS}]
ROWS = pd.DataFrame(SPANS).assign(document_id=7)
TAGS = ["B-NAME", "O", "B-NAME", "I-NAME"]


def upload(name, *lines, encoding="utf-8"):
    return Upload(name, "\n".join(lines).encode(encoding))


def as_json(value):
    return upload("a.json", json.dumps(value))


@pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")
@pytest.mark.parametrize("name", CASES)
def test_ordinary_files(name):
    gold, predictions, *flags = CASES[name]["args"]
    given = list(zip(flags[::2], flags[1::2], strict=True))
    options = {flag[2:]: value for flag, value in given}
    options["field"] = [value for flag, value in given if flag == "--field"]
    run = evalcore.score(FILES / name / gold, FILES / name / predictions, **options)
    report = run.evaluate().to_dict()
    expected = CASES[name]["expect"]
    assert {key: reduce(dict.get, key.split("."), report) for key in expected} == expected


def workbook(*sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet(f"S{len(book.worksheets)}")
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return Upload("a.xlsx", stream.getvalue())


SHEET = [["Export"], [], ["Doc ID", "Start", "End", "Label"], [7, *ZORB], [], [7.0, *QUUX]]
QUOTED = [span | {"text": TEXT[span["start"] : span["end"]]} for span in SPANS]
PREDICTIONS = {
    **{
        f"pandas {orient}": upload("a.json", ROWS.to_json(orient=orient))
        for orient in ("columns", "index", "split", "table", "records")
    },
    "pandas documents": upload("a.json", pd.DataFrame(GOLD).to_json()),
    "pandas by id": upload("a.json", pd.DataFrame(GOLD).set_index("id").to_json()),
    "columns": as_json(ROWS.to_dict("list")),
    "records by id": as_json({"7": {"text": TEXT, "entities": SPANS}}),
    "numpy cell": upload("a.csv", pd.DataFrame({"id": [7], "spans": [np.array(SPANS)]}).to_csv()),
    "numpy repr": [{"id": 7, "spans": repr(np.array(SPANS))}],
    "numpy numbers": [{"id": 7, "spans": repr([(np.int64(a), b, t) for a, b, t in BOTH["7"]])}],
    "numpy tokens": [{"id": 7, "tokens": str(np.array(TEXT.split())), "tags": str(np.array(TAGS))}],
    "lists in a tsv": upload("a.tsv", "id\ttokens\ttags", f"7\t{TEXT.split()}\t{TAGS}"),
    "workbook": workbook([["Read me"]], SHEET),
    "job": as_json({"id": "j", "output": {"results": {"documents": [{"id": 7, "spans": SPANS}]}}}),
    "wrapped spans": [{"id": 7, "result": {"entities": SPANS}}],
    "response": [{"id": 7, "response": {"entities": SPANS}}],
    "by type": [{"id": 7, "entities": {"NAME": [[0, 4], [9, 18]]}}],
    "label first": [{"id": 7, "entities": [["NAME", 0, 4], ["NAME", 9, 18]]}],
    "quote last": [{"id": 7, "entities": [[*ZORB, "Zorb"], [*QUUX, "Quux Vane"]]}],
    "quote between": [
        {"id": 7, "entities": [[0, 4, "Zorb", "NAME"], [9, 18, "Quux Vane", "NAME"]]}
    ],
    "ranges": [{"id": 7, "entities": [[[0, 4], "NAME"], [[9, 18], "NAME"]]}],
    "pairs": [{"id": 7, "entities": [["Zorb", "NAME"], ["Quux Vane", "NAME"]]}],
    "null offsets": [{"id": 7, "entities": [QUOTED[0], QUOTED[1] | {"start": None, "end": None}]}],
    "token ranges": [
        {
            "id": 7,
            "tokens": TEXT.split(),
            "spans": [
                {"token_start": a, "token_end": b, "label": "NAME"} for a, b in [(0, 0), (2, 3)]
            ],
        }
    ],
    "unknown quote": [
        {
            "id": 7,
            "entities": [
                {"begin": s["start"], "end": s["end"] - 1, "type": "NAME", "hit": s["text"]}
                for s in QUOTED
            ],
        }
    ],
    "token rows": upload(
        "a.csv",
        "id,token,start,end,tag",
        "7,Zorb,0,4,I-NAME",
        "7,met,5,8,O",
        "7,Quux,9,13,I-NAME",
        "7,Vane,14,18,I-NAME",
    ),
    "sentence as a float": upload(
        "a.csv", "sent_id,word,tag", *map("7.0,{},{}".format, TEXT.split(), TAGS)
    ),
    "token frame": pd.DataFrame({"doc_id": 7, "Label": TAGS, "Word": TEXT.split()}),
    "i only": [
        {
            "id": 7,
            "offset_mapping": [[0, 4], [5, 8], [9, 13], [14, 18]],
            "tags": ["I-NAME", "O", "I-NAME", "I-NAME"],
        }
    ],
    "score before the label": [{"id": 7, "entities": [[a, b, 0.9, t] for a, b, t in BOTH["7"]]}],
    "spacy cell": [{"id": 7, "annotations": repr({"entities": BOTH["7"]})}],
    "offsets as output": [{"id": 7, "output": SPANS}],
    "any wrapper": as_json({"version": 1, "samples": [{"id": 7, "entities": SPANS}]}),
    "type of another name": [
        {"id": 7, "entities": [{"start": a, "end": b, "label_": t} for a, b, t in BOTH["7"]]}
    ],
    "type column": upload(
        "a.csv", "id,start,end,entity,PII Type", "7,0,4,Zorb,NAME", "7,9,18,Quux Vane,NAME"
    ),
    "gaps from r": upload(
        "a.csv", "id,start,end,label,score", "7,0,4,NAME,NA", "7,9,18,NAME,1", "7,NA,NA,NA,NA"
    ),
    "quoted token ranges": [
        {
            "id": 7,
            "tokens": TEXT.split(),
            "spans": [
                {"start": a, "end": b, "label": "NAME", "text": " ".join(TEXT.split()[a:b])}
                for a, b in [(0, 1), (2, 4)]
            ],
        }
    ],
    **{
        " ".join(tags): [{"id": 7, "tokens": TEXT.split(), "tags": tags}]
        for tags in (
            ["B-NAME", "O-", "B-NAME", "I-NAME"],
            ["B:NAME", "_", "B:NAME", "I:NAME"],
            ["NAME-U", "O", "NAME-B", "NAME-L"],
        )
    },
    "suffixes": [{"id": 7, "tokens": TEXT.split(), "tags": ["NAME-S", "O", "NAME-B", "NAME-E"]}],
}


@pytest.mark.parametrize("source", PREDICTIONS.values(), ids=PREDICTIONS)
def test_layouts_of_the_same_predictions(read, source):
    corpus = read(GOLD, source)
    assert corpus.spans("predictions") == BOTH
    assert corpus.reading.pairing == "id"


@pytest.mark.parametrize(
    "answer",
    [
        '[["NAME", "Zorb"], ["NAME", "Quux Vane"]]',
        "Found: [('Zorb', 'NAME'), ('Quux Vane', 'NAME')]. Anything else?",
        '[["Zorb", 0, 3, "NAME"], ["Quux Vane", 1, 2, "NAME"]]',
        '{"Zorb": "NAME", "Quux Vane": "NAME", "SSN": "N/A", "has_pii": true}',
        '{"NAME": "Zorb"} and {"NAME": ["Quux Vane"], "AGE": null}',
        '```json\n{"NAME": ["Zorb"]}\n```\nand\n```\n{"NAME": ["Quux Vane"]}\n```',
        '{"result": {"found": [{"entity": "NAME", "word": "Zorb"}]}, "NAME": ["Quux Vane"]}',
        '{"entities": [{"pii_type": "NAME", "values": ["Zorb", "Quux Vane"]}]}',
        '{"NAME": [{"text": "Zorb"}, {"text": "Quux Vane"}]}',
        '{"Zorb": [0, 4, "NAME"], "Quux Vane": [9, 18, "NAME"]}',
        '{"text": ["Zorb", "Quux Vane"], "label": ["NAME", "NAME"]}',
        '[{"text": "Zorb", "type": "NAME", "confidence": "high"}, ["Quux Vane", "NAME", 0.9]]',
        json.dumps({"entities": json.dumps({"NAME": ["Zorb", "Quux Vane"]})}),
        {"message": {"tool_calls": [{"function": {"arguments": json.dumps(QUOTED)}}]}},
        {"choices": [{"index": 0, "message": {"content": '{"NAME": ["Zorb", "Quux Vane"]}'}}]},
    ],
)
def test_every_part_of_an_answer_is_read(read, answer):
    corpus = read(GOLD, [{"id": 7, "output": answer}])
    assert corpus.spans("predictions") == BOTH
    assert corpus.reading.findings == {"located_strings": 2}


@pytest.mark.parametrize(
    "answer", ['{"NAME": ["Zorb"]} {"NAME": ["Qu', '{"NAME": ["Zorb"], "note": "Also Quux Vane"}']
)
def test_a_part_that_is_not_read_is_said_aloud(read, answer):
    corpus = read(GOLD, [{"id": 7, "output": answer}])
    assert corpus.spans("predictions") == {"7": [ZORB]}
    assert corpus.reading.findings["partly_read_outputs"] == 1


def test_an_invented_string_of_a_pair_does_not_become_a_label(read):
    corpus = read(GOLD, [{"id": 7, "output": '[["NAME", "Blip Vane"], ["Blop", "NAME"]]'}])
    assert corpus.spans("predictions") == {"7": [(UNLOCATED, UNLOCATED, "NAME")] * 2}


@pytest.mark.parametrize(
    "lines",
    [
        [
            "Sentence #,Word,POS,Tag",
            "Sentence: 1,a,N,B-X",
            ",b,N,O",
            "Sentence: 2,c,N,B-X",
            ",d,N,O",
        ],
        ["sentence,word,tag", "1,a, B-X", "", "1,b,O", "2,c,B-X", "2,d,O"],
        ["Export", "", "sent_id\tword\ttag", "1\ta\tB-X", "1\tb\tO", "2\tc\tB-X", "2\td\tO"],
        ['"word"\t"tag"', '"a"\t"B-X"', '"b"\t"O"', "", '"c"\t"B-X"', '"d"\t"O"'],
        ["word,tag", "a,B-X", "b,O", ",", "c,B-X", "d,O"],
        ["s1 a B-X", "s1 b O", "s2 c B-X", "s2 d O"],
        ["1 a B-X", "2 b O", "1 c B-X", "2 d O"],
        ["ner\tchunk\ttoken", "B-X\tO\ta", "O\tB-Y\tb", "", "B-X\tO\tc", "O\tO\td"],
        ["# global.columns = ID FORM NE", "1\ta\tB-X", "2\tb\tO", "", "1\tc\tB-X", "2\td\tO"],
        ["a B-X", "# checked twice", "b O", "", "#source: web", "c B-X", "d O"],
        ["a X-B", "b O", "", "c X-B", "d -"],
        ["a B-X 1", "b O 1", "c B-X 2", "d O 2"],
        ["f 1 a B-X", "f 1 b O", "f 2 c B-X", "f 2 d O"],
        ["text,tag,example", "a,B-X,e1", "b,O,e1", "c,B-X,e2", "d,O,e2"],
    ],
)
def test_a_token_a_row(read, lines):
    source = upload("a.csv" if "," in lines[0] else "a.txt", *lines)
    corpus = read(source, source)
    assert corpus.column("text") == ["a b", "c d"]
    assert list(corpus.spans("gold").values()) == [[(0, 1, "X")]] * 2


def test_named_tag_columns_and_a_space_in_a_label(read):
    corpus = read(upload("a.csv", "note_id,token,pred,gold", "7,a,B-X,O", "7,b,O,B-X"))
    assert corpus.spans("gold") == {"7": [(2, 3, "X")]}
    assert corpus.spans("predictions") == {"7": [(0, 1, "X")]}
    spaced = upload("7.conll", "a B-FIRST NAME", "b I-FIRST NAME", "c O")
    assert read(spaced, spaced).spans("gold") == {"7": [(0, 3, "FIRST NAME")]}


def test_only_the_gold_can_show_that_tags_are_nested(read):
    nested = upload("7.conll", "a B-ORG O", "b I-ORG B-LOC", "c O O")
    assert read(nested, nested).spans("predictions") == {"7": [(0, 3, "ORG")]}
    gold = upload("7.conll", "a B-ORG", "b I-ORG", "c O")
    assert read(gold, nested).spans("predictions") == {"7": [(2, 3, "LOC")]}
    assert read(gold, upload("7.conll", "a B-ORG O", "b I-ORG O", "c O O")).spans(
        "predictions"
    ) == {"7": []}


def test_the_text_under_another_name(read):
    table = upload(
        "a.csv",
        "id,note,site,start,end,label",
        *(f"7,{TEXT},x y,{a},{b},NAME" for a, b, _ in BOTH["7"]),
    )
    for gold in (table, [{"id": 7, "document": TEXT, "site": "x y", "entities": SPANS}]):
        corpus = read(gold, GOLD)
        assert corpus.spans("gold") == BOTH and "was taken for the text" in corpus.warnings


@pytest.mark.parametrize("imported", [{"label": "X"}, {"labels": ["X"]}])
def test_label_studios_task_data_is_no_gold(read, imported):
    regions = [{"start": 0, "end": 4, "labels": ["NAME"]}]
    data = {"text": TEXT, "hints": [{"start": 5, "end": 8} | imported]}
    made = {"annotator": 1, "annotation_id": 1}
    corpus = read([data | {"id": 7, "ner": regions} | made, data | {"id": 8} | made], GOLD)
    assert corpus.spans("gold") == {"7": [ZORB], "8": []}
    assert "came with the tasks' data" in corpus.warnings


def test_token_offsets(read, refusal):
    def gold(*ranges):
        return [{"id": 7, "tokens": TEXT.split(), "entities": [[*r, "NAME"] for r in ranges]}]

    for ranges in ([(0, 1), (2, 4)], [(0, 0), (2, 3)]):
        assert read(gold(*ranges), GOLD).spans("gold") == BOTH
    assert "--gold-offset-unit token-inclusive" in refusal(gold((2, 3)), GOLD)
    table = upload("a.csv", "id,start,end,label", "7,0,1,NAME", "7,2,4,NAME")
    assert read(gold((0, 0)), table, offset_unit="token").spans("predictions") == BOTH
    assert "outside the document's 4 tokens" in refusal(
        gold((0, 0)), table, offset_unit="token-inclusive"
    )


@pytest.mark.parametrize(
    ("shift", "words"), [((0, -1), "inclusive-end"), ((1, 1), "+1 at the start"), ((0, 0), None)]
)
def test_a_constant_offset_is_noticed(read, shift, words):
    gold = [GOLD[0] | {"id": n, "text": TEXT + "."} for n in range(3)]
    moved = [[a + shift[0], b + shift[1], label] for a, b, label in BOTH["7"]]
    warnings = read(gold, [{"id": n, "entities": moved} for n in range(3)]).warnings
    assert words in warnings if words else not warnings


def test_a_field_that_only_looks_like_a_quote_refuses_nothing(read):
    spans = [span | {"surrogate": span["text"][::-1], "text": None} for span in QUOTED]
    corpus = read(GOLD, [{"id": 7, "entities": spans}])
    assert corpus.spans("predictions") == BOTH
    assert "--field quote=NAME" in corpus.warnings


@pytest.mark.parametrize("scores", [("93%", "50 %"), (93, 50.0)])
def test_percent_scores(read, scores):
    for source in (ROWS.assign(score=scores), upload("a.csv", ROWS.assign(score=scores).to_csv())):
        assert read(GOLD, source).spans("predictions", "score") == {"7": [(0.5,), (0.93,)]}


def test_logits_are_no_percentages(refusal):
    assert "between 0 and 1" in refusal(GOLD, ROWS.assign(score=[4.2, 11.0]))


def test_workbooks(read, refusal, monkeypatch):
    two = workbook(SHEET, SHEET[:4])
    assert "'S1', 'S2'. Choose one with --layer" in refusal(GOLD, two)
    assert read(GOLD, two, layer="S2").spans("predictions") == {"7": [ZORB]}
    assert "row 4, document '7': a span's end is missing" in refusal(
        GOLD, workbook([*SHEET[:3], [7, 0, "=2+2", "NAME"]])
    )
    monkeypatch.setattr(inputs, "FREE_UNPACKED_BYTES", 1000)
    monkeypatch.setattr(inputs, "MAX_UNPACK_RATIO", 2)
    assert "unpacks to more" in refusal(GOLD, workbook(SHEET))


def test_the_splits_of_a_saved_data_set_are_not_pooled(refusal, tmp_path):
    (tmp_path / "dataset_dict.json").write_text('{"splits": ["train", "test"]}')
    for split in ("train", "test"):
        (tmp_path / split).mkdir()
        (tmp_path / split / "data.arrow").write_bytes(b"")
    assert "'test', 'train'. Give the folder of one" in refusal(tmp_path, GOLD)


WEBANNO = """#FORMAT=WebAnno TSV 3.3
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.lexmorph.type.pos.POS|PosValue
#T_SP=de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity|identifier|value


#Text=😀 Zorb\\_s
1-1\t0-2\t😀\tX\t_\t_\t
1-2\t3-9\tZorb\\_s\tN\t_\t_\t
1-2.1\t3-7\tZorb\t_\t*\tFIRST\\_NAME\t

#Text=Quux
#Text=Vane
2-1\t11-15\tQuux\tN\t*[1]|*[2]\tNAME[1]|*[2]\t
2-2\t16-20\tVane\tN\t*[1]\tNAME[1]\t
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_webanno_tsv(read, newline):
    source, text = upload("7.tsv", WEBANNO.replace("\n", newline)), "😀 Zorb_s\n\nQuux\nVane\n"
    expected = {"7": [(2, 6, "FIRST_NAME"), (10, 14, "UNLABELED"), (10, 19, "NAME")]}
    assert read(source, source).column("text") == ["😀 Zorb_s  Quux\nVane"]
    for corpus in (read(source, source), read(source, source, texts={"7": text})):
        assert corpus.spans("gold") == corpus.spans("predictions") == expected


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def test_a_project_of_zipped_xmi_with_control_characters(read):
    xmi = """<?xml version="1.1" encoding="UTF-8"?>
    <xmi:XMI xmlns:xmi="http://www.omg.org/XMI" xmlns:cas="http:///uima/cas.ecore"
      xmlns:custom="http:///webanno/custom.ecore">
    <custom:PHI xmi:id="2" sofa="1" begin="1" end="5" kind="NAME" checked="true"/>
    <cas:Sofa xmi:id="1" sofaID="_InitialView" sofaString="&#12;Zorb&#13;&#10;"/></xmi:XMI>"""
    document = zipped({"ann.xmi": xmi, "TypeSystem.xml": "<a/>"})
    members = {"annotation/7.txt/ann.zip": document, "annotation_ser/7.txt/ann.ser": "x"}
    project = Upload("project.zip", zipped(members))
    corpus = read(project, project)
    assert corpus.column("text") == ["\fZorb\r\n"]
    assert corpus.spans("gold") == {"7": [(1, 5, "NAME")]}


@pytest.mark.parametrize(
    "answer",
    [
        {"Zorb": "Name", "Quux Vane": "Name"},
        [["Name", "Zorb"], ["Name", "Quux Vane"]],
        {"Zorb": {"type": "NAME"}, "Quux Vane": {"label": "NAME", "confidence": 0.9}},
        [{"content": "Zorb", "type": "NAME"}, {"entity_name": "Quux Vane", "entity_type": "NAME"}],
    ],
)
def test_the_strings_of_an_answer_never_become_its_labels(read, answer):
    spans = read(GOLD, [{"id": 7, "output": json.dumps(answer)}]).spans("predictions")["7"]
    assert [(a, b, label.upper()) for a, b, label in spans] == [ZORB, QUUX]


@pytest.mark.parametrize(
    "answer",
    [
        {"Zorb": ["Name"], "Quux Vane": ["NAME"], "City Hospital": ["ORG"]},
        {"NHC": ["NAME"], "Blip Vane": ["NAME"], "quux vane": ["person"]},
        [{"text": "NAME", "type": "NHC"}, {"text": "name", "type": "Zorb"}],
        [{"text": "Zorb", "type": "Quux Vane"}, {"text": "Quux Vane", "type": "friend of Zorb"}],
        [{"text": "Zorb", "type": "Vane, Quux"}, {"text": "NHC", "type": "a@b.org"}],
        {"Zorb": "Quux Vane"},
    ],
)
def test_a_label_that_is_a_piece_of_the_document_is_withheld(read, answer):
    gold = [GOLD[0] | {"text": f"{TEXT} at City Hospital. NAME: NHC"}]
    predictions = [{"id": 7, "output": json.dumps(answer)}]
    corpus = read(gold, predictions)
    assert set(corpus.spans("predictions", "label")["7"]) == {("UNLABELED",)}
    assert "may be a piece of the document" in corpus.warnings
    assert set(evalcore.inspect(predictions).to_dict()["labels"]) <= {"City Hospital"}


@pytest.mark.parametrize(
    "record",
    [
        {"entities": [SPANS[0] | {"label": "Name"}, SPANS[1] | {"label": "Quux Vane"}]},
        {"output": '[Zorb](Name) met <e type="friend of Zorb">Quux Vane</e>'},
    ],
)
def test_one_label_among_others_is_withheld(read, record):
    found = read(GOLD, [{"id": 7} | record]).spans("predictions")
    assert found == {"7": [(0, 4, "Name"), (9, 18, "UNLABELED")]}


@pytest.mark.parametrize("label", ["Name", "NHC", "PATIENT", "Beruf", "人名", "Date of birth"])
def test_a_type_may_be_a_word_of_the_document(read, label):
    gold = [GOLD[0] | {"text": f"{TEXT}. Name, NHC, PATIENT, beruf, Date of birth"}]
    corpus = read(gold, [{"id": 7, "output": json.dumps({label: ["Zorb"]})}])
    assert corpus.spans("predictions") == {"7": [(0, 4, label)]}


def test_the_answers_of_a_batch_job_pair_by_the_callers_id(read):
    text = json.dumps({"NAME": ["Zorb", "Quux Vane"]})
    body = {"choices": [{"index": 0, "message": {"content": text}}]}
    message = {"role": "assistant", "content": [{"type": "text", "text": text}]}
    for rest in (
        {"id": "batch_req_1", "response": {"body": body}},
        {"result": {"message": message}},
    ):
        assert read(GOLD, [{"custom_id": "7"} | rest]).spans("predictions") == BOTH


@pytest.mark.parametrize("name", ["key", "id"])
def test_a_field_of_any_name_can_show_another_order(refusal, name):
    gold = [{name: key, "text": TEXT, "entities": SPANS} for key in "ab"]
    assert "'key' shows another order" in refusal(gold, [{"key": k, "entities": []} for k in "ba"])


def test_predicted_tags_may_come_before_the_gold(read):
    corpus = read(upload("a.csv", "word,preds,labels", "a,O,B-X", "b,B-Y,O"))
    assert corpus.spans("gold", "label") == {"a": [("X",)]}
    assert corpus.spans("predictions", "label") == {"a": [("Y",)]}


def test_an_empty_column_of_nested_tags_is_no_prediction(read):
    gold, predicted = upload("a.txt", "a B-X O", "b O O"), upload("b.txt", "a B-Y O", "b O O")
    assert read(gold, predicted).spans("predictions", "label") == {"a": [("Y",)]}


def test_offsets_that_cut_most_words_are_no_characters(refusal):
    spans = [{"start": 2, "end": 3, "label": "NAME"}]
    gold = [{"id": n, "text": TEXT, "tokens": TEXT.split(), "spans": spans} for n in range(5)]
    assert "--gold-offset-unit token" in refusal(gold, gold)


def test_a_bare_tag_among_prefixed_ones_is_said_aloud(read):
    record = {"id": 7, "tokens": TEXT.split(), "tags": ["B-NAME", "OUT", "B-NAME", "I-NAME"]}
    assert read(GOLD, [record]).reading.findings["unprefixed_tags"] == 1


@pytest.mark.parametrize("name", ["annotator", "user_id"])
def test_pooled_annotators_are_said_aloud(read, name):
    for users, is_pooled in [("aa", False), ("ab", True)]:
        spans = [span | {name: user} for span, user in zip(SPANS, users, strict=True)]
        assert ("were pooled" in read([GOLD[0] | {"entities": spans}], GOLD).warnings) == is_pooled


def test_label_studio_regions_in_two_fields_are_said_aloud(read):
    regions = [{"start": 0, "end": 4, "labels": ["NAME"]}]
    row = {"annotation_id": 1, "annotator": 1, "id": 7, "label": regions, "pre": regions}
    assert "several fields" in read([row | {"text": TEXT}], GOLD).warnings


def test_a_table_of_tokens_without_o_rows_shows_no_truncation(read):
    table = upload("a.csv", "id,start,end,tag", "7,0,4,B-NAME")
    assert read(GOLD, table).column("window_end") == [-1]


def test_a_named_column_of_tags_has_its_own_classes(read, tmp_path):
    features = {n: {"feature": {"names": ["O", f"B-{n}"]}} for n in ("ner_tags", "fine")}
    (tmp_path / "dataset_info.json").write_text(json.dumps({"features": features}))
    path = tmp_path / "a.json"
    path.write_text(json.dumps({"id": 7, "tokens": ["a"], "ner_tags": [1], "fine": [1]}))
    corpus = read(path, path, gold_field={"spans": "fine"})
    assert corpus.spans("gold", "label") == {"7": [("fine",)]}


def test_words_with_their_tags_are_no_field_names(refusal):
    assert "zorb" not in refusal(GOLD, as_json([[{"zorb": "B-NAME"}, {"met": "O"}]] * 2))


def test_a_second_string_in_a_span_of_an_answer_is_reported(read):
    answer = json.dumps({"name": "Zorb", "friend": "Quux Vane", "type": "NAME"})
    assert read(GOLD, [{"id": 7, "output": answer}]).reading.findings["partly_read_outputs"] == 1


def test_labels_that_quote_their_spans_after_a_type_are_refused(refusal):
    spans = [span | {"label": f"PER: {TEXT[span['start'] : span['end']]}"} for span in SPANS]
    assert "each span's own text" in refusal(GOLD, [{"id": 7, "entities": spans}])


@pytest.mark.parametrize(
    "record",
    [
        {"entities": SPANS, "scores": [0.9, 0.8]},
        {"tokens": TEXT.split(), "ner_tags": TAGS, "confidences": [0.9] * 4},
        {"ents": [span | {"Confidence": 0.9} for span in SPANS]},
    ],
)
def test_scores_that_are_not_read_get_a_warning(read, record):
    assert "no scores that were read" in read(GOLD, [{"id": 7} | record]).warnings


def test_the_wrapper_of_the_spans_is_no_rival_to_them(read):
    corpus = read(GOLD, [{"id": 7, "response": {"body": {"entities": SPANS}}}])
    assert [notice.code for notice in corpus.reading.warnings] == ["field_guessed"]


@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, lambda f: f.to_json(orient="index")])
def test_a_sentence_column_of_any_name_divides_a_table_of_tokens(read, write):
    rows = pd.DataFrame({"Satz": list("aaaabbbb"), "word": TEXT.split() * 2, "tag": TAGS * 2})
    table = upload("tokens", write(rows))
    assert read(table, table).spans("gold") == {"a": [ZORB, QUUX], "b": [ZORB, QUUX]}


@pytest.mark.parametrize(("name", "listed"), [("ents", SPANS), ("ner_tags", TAGS)])
def test_null_tags_and_ents_are_unannotated(read, name, listed):
    gold = [
        {"id": n, "text": TEXT, "tokens": TEXT.split(), name: found}
        for n, found in ((7, listed), (8, None))
    ]
    assert read(gold, GOLD).reading.findings["gold_without_span_list"] == 1
    assert read(gold, GOLD, unannotated="skip").spans("gold") == BOTH


@pytest.mark.parametrize("number", ["0.5", "Infinity", "NaN"])
def test_a_class_is_a_whole_number(refusal, tmp_path, number):
    (tmp_path / "names.json").write_text('["O", "B-NAME"]')
    (tmp_path / "a.json").write_text(f'{{"id": 7, "tokens": ["Zorb"], "ner_tags": [{number}]}}')
    assert "not one of the 2 classes" in refusal(tmp_path / "a.json", GOLD)
