"""A file for each document, with its spans apart from its text: brat and i2b2 XML."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from evalcore.errors import Message
from evalcore.read.files.inputs import File, is_companion
from evalcore.read.files.json_documents import Object
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import BOM, Record, Where
from evalcore.read.schema import RawSpan
from evalcore.read.values import BadValueError, as_offset

_TEXT_BOUND = re.compile(r"T\S*\s+(\S+) (\d+ \d+(?:;\d+ \d+)*)(?:\t(.*)| *)", re.DOTALL)
_OTHER_ANNOTATION = re.compile(r"([REAMN#]\S*|\*)\t")


@dataclass(frozen=True)
class Brat(Format):
    texts: dict[PurePosixPath, File] = field(default_factory=dict)

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return plan.files[0].suffix == ".ann"

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        everything = plan.input.companions + plan.input.files
        texts = {f.path.with_suffix(""): f for f in everything if f.suffix == ".txt"}
        annotated = {file.path.with_suffix("") for file in plan.files}
        if plan.is_gold:
            alone = [f for key, f in texts.items() if key not in annotated and not is_companion(f)]
            plan = replace(plan, files=plan.files + alone)
        return plan.with_format(replace(self, texts=texts), id_source="file name")

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        record = Record(Where(file.shown), file.path.stem)
        if file.suffix == ".txt":  # with no .ann beside it
            record.skipped = plan.options.unannotated != "clean"
            record.text = None if record.skipped else file.text(keep_mark=True)
            findings["unannotated_documents"] += record.skipped
            yield record
            return
        for number, line in enumerate(re.split(r"\r\n|\n|\r", file.text()), 1):
            try:
                if match := _TEXT_BOUND.fullmatch(line):
                    record.spans.append(_brat_span(match, number))
                elif line.strip() and not _OTHER_ANNOTATION.match(line):
                    raise BadValueError(
                        "this is not a brat annotation: id, tab, type start end, tab, text."
                    )
            except BadValueError as problem:
                record.fault = record.fault or file.line(number).error(problem, record.id)
        if source := self.texts.get(file.path.with_suffix("")):
            record.text = source.text(keep_mark=True)
            if record.text.startswith(BOM) and _fit_without_mark(record.text, record.spans):
                record.text = record.text[1:]
        yield record


def _brat_span(match: re.Match[str], line: int) -> RawSpan:
    edges = [as_offset(number, "an offset") for number in re.split("[ ;]", match[2])]
    parts = [{"start": a, "end": b} for a, b in zip(edges[::2], edges[1::2], strict=True)]
    start, end = min(edges[::2]), max(edges[1::2])
    fragments = parts if len(parts) > 1 else None
    return RawSpan(start, end, match[1], match[3] or None, fragments=fragments, line=line)


def _fit_without_mark(text: str, spans: list[RawSpan]) -> bool:
    """Whether an editor added the byte-order mark after the text was annotated."""
    whole = [span for span in spans if span.quote and not span.fragments]
    counted, skipped = (
        sum(text[span.start + shift : span.end + shift] == span.quote for span in whole)
        for shift in (0, 1)
    )
    return skipped > counted


class I2b2(Format):
    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return plan.container == "xml"

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        return plan.with_format(self, id_source="file name")

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        root = parse_xml(file)
        text, listed = root.find("TEXT"), root.find("TAGS")
        if text is None or listed is None or len(text):
            raise file.error("is XML, but not i2b2: the root needs the elements TEXT and TAGS.")
        record = Record(Where(file.shown), file.path.stem, text.text or "")
        try:
            for tag in listed:
                start = as_offset(tag.get("start"), "a tag's start")
                end = as_offset(tag.get("end"), "a tag's end")
                record.spans.append(
                    RawSpan(start, end, tag.get("TYPE") or tag.tag, tag.get("text") or None)
                )
        except BadValueError as problem:
            record.fault = record.where.error(problem, record.id)
        yield record


def parse_xml(file: File) -> Element:
    legacy = re.match(r"<\?xml[^>]*encoding=.((?i:iso|windows|latin)[\w-]*)", file.head_text())
    try:
        return ElementTree.fromstring(file.text(declared=legacy[1] if legacy else None).lstrip())
    except DefusedXmlException:
        raise file.error("declares XML entities, which are never expanded. Remove them.") from None
    except ParseError as error:
        where = file.line(error.position[0])
        raise where.error("this is not well-formed XML.") from None
    except LookupError:
        raise file.error("declares an encoding that is not known. Save it as UTF-8.") from None


BRAT = Brat("brat", unit_varies=True, quotes="any spacing", suffixes=(".ann",), has_records=False,
            may_be_empty=True)  # fmt: skip
I2B2 = I2b2("i2b2", quotes="any spacing", suffixes=(".xml",), has_records=False)
