"""The same annotations give the same result in each layout that tools save."""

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

FILES = FIXTURES / "ordinary-files"
TEXT = "Zorb met Quux Vane"
ZORB, QUUX = (0, 4, "NAME"), (9, 18, "NAME")
CASES = read_json(FILES / "expected.json")
BOTH = {"7": [ZORB, QUUX]}
SPANS = [{"start": a, "end": b, "label": label} for a, b, label in (ZORB, QUUX)]
GOLD = [{"id": 7, "text": TEXT, "entities": SPANS}]
ROWS = pd.DataFrame(SPANS).assign(document_id=7)
TAGS = ["B-NAME", "O", "B-NAME", "I-NAME"]


def upload(name, *lines, encoding="utf-8"):
    return Upload(name, "\n".join(lines).encode(encoding))


def as_json(value):
    return upload("a.json", json.dumps(value))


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


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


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


@pytest.mark.parametrize("source", PREDICTIONS.values(), ids=PREDICTIONS)
def test_layouts_of_the_same_predictions(read, source):
    corpus = read(GOLD, source)
    assert corpus.spans("predictions") == BOTH
    assert corpus.reading.pairing == "id"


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


def test_workbooks(read, refusal, monkeypatch):
    two = workbook(SHEET, SHEET[:4])
    assert "'S1', 'S2'. Choose one, as in --layer S1" in refusal(GOLD, two)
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


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_webanno_tsv(read, newline):
    source, text = upload("7.tsv", WEBANNO.replace("\n", newline)), "😀 Zorb_s\n\nQuux\nVane\n"
    expected = {"7": [(2, 6, "FIRST_NAME"), (10, 14, "UNLABELED"), (10, 19, "NAME")]}
    assert read(source, source).column("text") == ["😀 Zorb_s  Quux\nVane"]
    for corpus in (read(source, source), read(source, source, texts={"7": text})):
        assert corpus.spans("gold") == corpus.spans("predictions") == expected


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


@pytest.mark.parametrize("name", ["key", "id"])
def test_a_field_of_any_name_can_show_another_order(refusal, name):
    gold = [{name: key, "text": TEXT, "entities": SPANS} for key in "ab"]
    assert "shows another order. To pair by that field, give --field id=key" in refusal(
        gold, [{"key": k, "entities": []} for k in "ba"]
    )


@pytest.mark.parametrize("name", ["annotator", "user_id"])
def test_pooled_annotators_are_said_aloud(read, name):
    for users, is_pooled in [("aa", False), ("ab", True)]:
        spans = [span | {name: user} for span, user in zip(SPANS, users, strict=True)]
        assert ("were pooled" in read([GOLD[0] | {"entities": spans}], GOLD).warnings) == is_pooled


def test_label_studio_regions_in_two_fields_are_said_aloud(read):
    regions = [{"start": 0, "end": 4, "labels": ["NAME"]}]
    row = {"annotation_id": 1, "annotator": 1, "id": 7, "label": regions, "pre": regions}
    assert "several fields" in read([row | {"text": TEXT}], GOLD).warnings


def test_the_wrapper_of_the_spans_is_no_rival_to_them(read):
    corpus = read(GOLD, [{"id": 7, "response": {"body": {"entities": SPANS}}}])
    assert [notice.code for notice in corpus.reading.warnings] == ["field_guessed"]
