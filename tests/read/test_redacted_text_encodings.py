"""A name that is decoded wrongly must not count as masked."""

import pytest

import evalcore

BEFORE, AFTER = "The patient was seen today by doctor ", " and was sent home in good health."


def score(folder, name, redacted_name, text_encoding, redacted_encoding, **options):
    for side, word, encoding in (
        ("texts", name, text_encoding),
        ("redacted", redacted_name, redacted_encoding),
    ):
        (folder / side).mkdir(exist_ok=True)
        (folder / side / "a.txt").write_bytes((BEFORE + word + AFTER).encode(encoding))
    span = {"start": len(BEFORE), "end": len(BEFORE + name), "entity_type": "PERSON"}
    gold = [{"document_id": "a", "entities": [span]}]
    return evalcore.score(gold, folder / "redacted", texts=folder / "texts", **options)


def leakage(run):
    return evalcore.gate(run, max_leakage=0.5).rules()["observed"][0]


@pytest.mark.parametrize(
    ("name", "encoding"), [("Иванов", "cp1251"), ("山田", "shift_jis"), ("Łukasz", "cp1250")]
)
def test_a_garbled_name_in_the_redacted_text_is_refused(tmp_path, name, encoding):
    with pytest.raises(evalcore.InputError, match="Save redacted as UTF-8") as refusal:
        score(tmp_path, name, name, "utf-8", encoding)
    assert name not in str(refusal.value)


def test_iso_2022_is_not_taken_for_utf_8(tmp_path):
    with pytest.raises(evalcore.InputError, match="iso2022_jp"):
        score(tmp_path, "山田", "山田", "utf-8-sig", "iso2022_jp")
    run = score(
        tmp_path,
        "山田",
        "山田",
        "utf-8-sig",
        "iso2022_jp",
        format="redacted",
        encoding="iso2022_jp",
    )
    assert leakage(run) == 1


def test_a_garbled_name_in_the_original_is_refused(tmp_path):
    with pytest.raises(evalcore.InputError, match="Save texts as UTF-8"):
        score(tmp_path, "Иванов", "Иванов", "cp1251", "utf-8")


@pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")
def test_the_name_leaks_once_the_encoding_is_stated(tmp_path):
    assert (
        leakage(score(tmp_path, "Иванов", "Иванов", "utf-8-sig", "cp1251", encoding="cp1251")) == 1
    )


@pytest.mark.filterwarnings("ignore::evalcore.EvalcoreWarning")
@pytest.mark.parametrize(("redacted_name", "expected"), [("Müller", 1), ("[MÉDICO]", 0)])
def test_real_windows_1252_is_still_scored(tmp_path, redacted_name, expected):
    assert leakage(score(tmp_path, "Müller", redacted_name, "utf-8", "cp1252")) == expected
