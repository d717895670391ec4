"""Read stand-off annotations with one document in each file: brat, i2b2 XML and UIMA CAS.

INCEpTION exports a CAS as JSON, as XMI or as WebAnno TSV. The last two are first converted to the
structure of the JSON, so that one reader serves all three.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import PurePosixPath
from typing import TYPE_CHECKING

from evalcore.errors import Message, as_argument, listing
from evalcore.read.files.containers import read_objects
from evalcore.read.files.inputs import File, archive_members, in_memory, is_companion
from evalcore.read.files.json_documents import Object, Objects
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import BOM, Record, Where, errors_at, span_label
from evalcore.read.schema import RawSpan
from evalcore.read.values import RECORD_ERRORS, BadValueError, as_offset, as_text, scalar_text

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

EXPORT_JSON = "In INCEpTION, export as 'UIMA CAS JSON' (for a project, as its secondary format)."
# This matches the path of one annotator's version of a document in an INCEpTION project export.
IN_PROJECT = re.compile(r"(^|/)(annotation|curation)(_ser)?/[^/]+/[^/]+\.(json|zip|xmi|tsv|ser)$")

_LINE_BREAK = re.compile(r"\r\n|\n|\r")
_BRAT_SPAN = re.compile(r"T\S*\s+(\S+) (\d+ \d+(?:;\d+ \d+)*)(?:\t(.*)| *)", re.DOTALL)
_BRAT_OTHER_ANNOTATION = re.compile(r"([REAMN#]\S*|\*)\t")

_CAS_UNITS = {"UTF-8": "utf8", "UTF-16": "utf16", "UTF-32": "codepoint"}
_NAMED_ENTITY_LAYER = "de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity"
_BUILT_IN_PACKAGES = ("de.tudarmstadt.ukp.", "org.dkpro.", "uima.")
_LABEL_FEATURES = ("label", "value", "kind", "type", "entity_type", "category")
_PROJECT_FOLDERS = ("annotation", "curation")
_PROJECT_FILE = re.compile(r"exportedproject\d*\.json")
_CURATOR = "CURATION_USER"

# XMI may contain control characters, which XML 1.1 allows and Python's parser refuses. They pass
# through the parser as private-use characters.
_CONTROL_REFERENCE = re.compile(r"&#(?:x0*(1?[0-9a-fA-F])|0*([12]?\d|3[01]));")
_PRIVATE_USE = 0x10FF00
_RESTORE_CONTROLS = {_PRIVATE_USE + code: code for code in range(32)}

_TSV_TOKEN_ROW = re.compile(r"\d+-\d+(\.\d+)?\t(\d+)-(\d+)\t(.*)", re.DOTALL)
_TSV_VALUE = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")
_TSV_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}
_MAX_GAP_BETWEEN_SENTENCES = 2**20


@dataclass(frozen=True)
class Brat(Format):
    """brat's `.ann` files. `texts` has the `.txt` files, by their path without the suffix."""

    texts: dict[PurePosixPath, File] = field(default_factory=dict)

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return plan.files[0].suffix == ".ann"

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        all_files = plan.input.companions + plan.input.files
        texts = {file.path.with_suffix(""): file for file in all_files if file.suffix == ".txt"}
        if plan.is_gold:
            annotated = {file.path.with_suffix("") for file in plan.files}
            unannotated = [
                file
                for path, file in texts.items()
                if not (path in annotated or is_companion(file))
            ]
            plan = replace(plan, files=plan.files + unannotated)
        return plan.with_format(replace(self, texts=texts), id_source="file name")

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        record = Record(Where(file.shown), file.path.stem)
        if file.suffix != ".txt":
            self._add_annotations(record, file)
        elif plan.options.unannotated == "clean":  # This text has no `.ann` file.
            record.text = file.text(keep_mark=True)
        else:
            record.skipped = True
            findings["unannotated_documents"] += 1
        yield record

    def _add_annotations(self, record: Record, file: File) -> None:
        """Give the record the spans of an `.ann` file, and the text of the `.txt` beside it."""
        for number, line in enumerate(_LINE_BREAK.split(file.text()), 1):
            try:
                if match := _BRAT_SPAN.fullmatch(line):
                    record.spans.append(_brat_span(match, number))
                elif line.strip() and not _BRAT_OTHER_ANNOTATION.match(line):
                    raise BadValueError(
                        "this is not a brat annotation: id, tab, type start end, tab, text."
                    )
            except BadValueError as problem:
                record.fault = record.fault or file.line(number).error(problem, record.id)
        if text_file := self.texts.get(file.path.with_suffix("")):
            text = text_file.text(keep_mark=True)
            is_shifted = text.startswith(BOM) and _bom_was_added_later(text, record.spans)
            record.text = text[1:] if is_shifted else text


def _brat_span(match: re.Match[str], line: int) -> RawSpan:
    """Return the span of a text-bound annotation, which may consist of several fragments."""
    offsets = [as_offset(number, "an offset") for number in re.split("[ ;]", match[2])]
    starts, ends = offsets[::2], offsets[1::2]
    parts = [{"start": start, "end": end} for start, end in zip(starts, ends, strict=True)]
    fragments = parts if len(parts) > 1 else None
    quote = match[3] or None
    return RawSpan(min(starts), max(ends), match[1], quote, fragments=fragments, line=line)


def _bom_was_added_later(text: str, spans: list[RawSpan]) -> bool:
    """Return whether more quotes match the text if its byte-order mark is not counted."""
    quoted_spans = [span for span in spans if span.quote and not span.fragments]

    def matching_quotes(shift: int) -> int:
        return sum(text[s.start + shift : s.end + shift] == s.quote for s in quoted_spans)

    return matching_quotes(1) > matching_quotes(0)


class I2b2(Format):
    """The XML of the i2b2 and n2c2 de-identification corpora."""

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return plan.container == "xml"

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        return plan.with_format(self, id_source="file name")

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        root = _parse_xml(file)
        text, tags = root.find("TEXT"), root.find("TAGS")
        if text is None or tags is None or len(text):
            raise file.error("is XML, but not i2b2: the root needs the elements TEXT and TAGS.")
        record = Record(Where(file.shown), file.path.stem, text.text or "")
        try:
            for tag in tags:
                start = as_offset(tag.get("start"), "a tag's start")
                end = as_offset(tag.get("end"), "a tag's end")
                label, quote = tag.get("TYPE") or tag.tag, tag.get("text") or None
                record.spans.append(RawSpan(start, end, label, quote))
        except BadValueError as problem:
            record.fault = record.where.error(problem, record.id)
        yield record


def _parse_xml(file: File) -> "Element":
    """Return the root element of an XML file, without expanding any entity that it declares."""
    # These imports are slow, and most inputs are not XML.
    from xml.etree.ElementTree import ParseError

    from defusedxml import DefusedXmlException, ElementTree

    legacy = re.match(r"<\?xml[^>]*encoding=.((?i:iso|windows|latin)[\w-]*)", file.head_text())
    try:
        return ElementTree.fromstring(file.text(declared=legacy[1] if legacy else None).lstrip())
    except DefusedXmlException:
        raise file.error("declares XML entities, which are never expanded. Remove them.") from None
    except ParseError as error:
        raise file.line(error.position[0]).error("this is not well-formed XML.") from None
    except LookupError:
        raise file.error("declares an encoding that is not known. Save it as UTF-8.") from None


@dataclass(frozen=True)
class CasJson(Format):
    """UIMA CAS JSON. The spans are the structures of type `layer`, labelled by `feature`.

    `unfinished` has the document and annotator of each version that its project marks as not done.
    """

    layer: str | None = None
    feature: str | None = None
    unfinished: frozenset[tuple[str, str]] = frozenset()

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        if "_referenced_fss" in example:
            raise BadValueError(f"this is the legacy CAS JSON, which is not read. {EXPORT_JSON}")
        return "%FEATURE_STRUCTURES" in example

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        features_by_layer = self._all_layers(plan)
        with errors_at(Where(plan.display_name)):
            requested_layer, _, requested_feature = (plan.options.layer or "").partition(":")
            layer = _choose_layer(set(features_by_layer), requested_layer)
            features = features_by_layer.get(layer or "", set())
            feature = _choose_feature(features, requested_feature or None)
        if not layer:
            template = "{file} has no span in any layer but tokens and the like."
            warnings.append(plan.message("no_layer", template))
        format = replace(self, unit=_offset_unit(example), layer=layer, feature=feature)
        format = replace(format, unfinished=frozenset(_unfinished_versions(plan)))
        return replace(plan.with_format(format, id_source="file name"), uses_layer=True)

    def _all_layers(self, plan: ReadingPlan) -> dict[str, set[str]]:
        """Return the string features of each span layer. All files are read with the same layer."""
        features_by_layer: dict[str, set[str]] = {}
        for file in plan.files:
            for where, cas in self.objects(file, plan):
                try:
                    for layer, features in _span_layers(cas):
                        features_by_layer.setdefault(layer, set()).update(features)
                except RECORD_ERRORS as error:
                    raise where.error(self.problem(error)) from None
        return features_by_layer

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        # These counts are reported only if this annotator is chosen.
        annotator_findings: Counter[str] = Counter()
        folder, name = file.path.parent, file.path.stem
        is_curated = folder.parent.name == "curation" or name == _CURATOR
        # A project stores each version as annotation/DOCUMENT/ANNOTATOR.json.
        is_in_project = folder.parent.name in _PROJECT_FOLDERS or (
            plan.input.name in _PROJECT_FOLDERS and plan.files[0].path.parent.name
        )
        for record in super().read(file, plan, annotator_findings):
            record.id, record.findings = name, annotator_findings
            if is_in_project or is_curated:
                record.id, record.annotator = folder.stem or name, name
                record.curated, record.skipped = is_curated, name == "INITIAL_CAS"
                record.unlisted = (folder.name, _CURATOR if is_curated else name) in self.unfinished
            yield record

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        structures = _feature_structures(value)
        sofa = _main_sofa(structures)
        if _offset_unit(value) != self.unit:
            raise BadValueError(
                "its offset-encoding differs from the first file's. Export them alike."
            )
        record = Record(where, text=as_text(sofa.get("sofaString")))
        metadata = next((item for item in structures if "Document" in item["%TYPE"]), {})
        record.language = scalar_text(metadata.get("language"))
        spans = [item for item in structures if item["%TYPE"] == self.layer]
        if any(span.get("@sofa", sofa.get("%ID")) != sofa.get("%ID") for span in spans):
            raise BadValueError("its spans are in several views. Export a single view.")
        for span in spans:
            start = as_offset(span.get("begin", 0), "a span's begin")
            end = as_offset(span.get("end", 0), "a span's end")
            label = span_label(span.get(self.feature or ""), findings)
            record.spans.append(RawSpan(start, end, label, span.get("%QUOTE")))
        yield record


def _unfinished_versions(plan: ReadingPlan) -> Iterator[tuple[str, str]]:
    """Yield the document and annotator of each version that a project's states call unfinished."""
    for file in plan.input.files:
        for where, project in read_objects(file) if _PROJECT_FILE.fullmatch(file.path.name) else ():
            try:
                for document in project.get("source_documents") or ():
                    if document.get("state") not in (None, "CURATION_FINISHED"):
                        yield unicodedata.normalize("NFC", document["name"]), _CURATOR
                for version in project.get("annotation_documents") or ():
                    # The state of curation is that of the source document.
                    if version["state"] != "FINISHED" and version["user"] != _CURATOR:
                        yield unicodedata.normalize("NFC", version["name"]), version["user"]
            except RECORD_ERRORS:
                raise where.error("a document lacks its name or state. Export it again.") from None


def _offset_unit(cas: Object) -> str:
    header = cas.get("%HEADER")
    encoding = header.get("offset-encoding") if isinstance(header, dict) else None
    return _CAS_UNITS.get(str(encoding), "utf16")


def _feature_structures(cas: Object) -> list[Object]:
    structures = cas["%FEATURE_STRUCTURES"]
    return list(structures.values() if isinstance(structures, dict) else structures)


def _main_sofa(structures: list[Object]) -> Object:
    """Return the structure that holds the text, which UIMA calls the subject of analysis."""
    sofas = [item for item in structures if item["%TYPE"] == "uima.cas.Sofa"]
    return next((sofa for sofa in sofas if sofa.get("sofaID") == "_InitialView"), sofas[0])


def _span_layers(cas: Object) -> Iterator[tuple[str, set[str]]]:
    """Yield the layer of each span, with those of its features that hold a string."""
    for item in _feature_structures(cas):
        if "end" in item and "@Governor" not in item:  # Relations have offsets too.
            strings = {key for key, v in item.items() if isinstance(v, str) and key[:1] not in "%@"}
            yield str(item["%TYPE"]), strings


def _choose_layer(layers: set[str], requested: str) -> str | None:
    """Return the layer that the user named in full or by its last part, or else the only one."""
    candidates = {layer for layer in layers if requested in (layer, layer.rpartition(".")[2])}
    if not candidates:
        # Built-in layers such as tokens and sentences have offsets too, but are not entities.
        layers = {
            layer
            for layer in layers
            if layer == _NAMED_ENTITY_LAYER or not layer.startswith(_BUILT_IN_PACKAGES)
        } or layers & {"uima.tcas.Annotation"}
        candidates = set() if requested else layers
    if len(candidates) == 1 or not layers:
        return next(iter(candidates), None)
    raise _choice_error("the span layers are {names}. Choose one with {layer:{example}}.", layers)


def _choose_feature(features: set[str], requested: str | None) -> str | None:
    """Return the feature that holds the label: the user's choice, a usual one, or the only one."""
    if requested in features or not features:
        return requested
    usual = [name for name in _LABEL_FEATURES if name in features]
    if requested is None and (usual or len(features) == 1):
        return (usual or list(features))[0]
    raise _choice_error(
        "the layer's features are {names}. Choose the label's with {layer:TYPE:FEATURE}.", features
    )


def _choice_error(template: str, names: set[str]) -> BadValueError:
    listed, example = listing(sorted(names), 30), as_argument(min(names))
    return BadValueError(Message("choose_layer", template, names=listed, example=example))


class CasXmi(CasJson):
    """UIMA CAS XMI, either as a plain file or in a zip file with its type system."""

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        file = plan.files[0]
        return b"<xmi:XMI" in file.head() or file.suffix == ".xmi" or _zipped_xmi(file) is not None

    def objects(self, file: File, plan: ReadingPlan) -> Objects:
        source = _zipped_xmi(file) or file
        text = _CONTROL_REFERENCE.sub(_as_private_use, source.text())
        root = _parse_xml(in_memory(source.name, source.shown, text.encode()))
        yield Where(file.shown), {"%FEATURE_STRUCTURES": list(map(_xmi_structure, root))}


def _xmi_structure(element: "Element") -> Object:
    """Return an XMI element as the feature structure that CAS JSON would have."""
    namespace, _, name = element.tag[1:].partition("}")
    package = namespace.removeprefix("http:///").removesuffix(".ecore").replace("/", ".")
    structure: Object = {"%TYPE": f"{package}.{name}"}
    for key, value in element.attrib.items():
        if key.endswith("}id"):
            structure["%ID"] = value
        elif key in ("sofa", "Governor"):
            structure[f"@{key}"] = value
        elif key in ("begin", "end") and value.isdecimal():
            structure[key] = int(value[:12])
        elif value not in ("true", "false") or key == "sofaString":  # A boolean is not a label.
            structure[key] = value.translate(_RESTORE_CONTROLS)
    return structure


def _zipped_xmi(file: File) -> File | None:
    """Return the XMI file inside a zip file, if there is exactly one."""
    if file.suffix != ".zip" or not file.head().startswith(b"PK"):
        return None
    members = archive_members(in_memory(file.name, file.shown, file.content()))
    xmi_files = [member for member in members if member.suffix == ".xmi"]
    return xmi_files[0] if len(xmi_files) == 1 else None


def _as_private_use(reference: re.Match[str]) -> str:
    return chr(_PRIVATE_USE + (int(reference[1], 16) if reference[1] else int(reference[2])))


class WebAnnoTsv(CasJson):
    """WebAnno TSV 3. It omits the text between sentences, so a separate text is preferred."""

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return b"#FORMAT=WebAnno TSV 3" in plan.files[0].head().replace(b"\0", b"")[:40]

    def objects(self, file: File, plan: ReadingPlan) -> Objects:
        utf16, spans = _parse_webanno(file)
        for span in spans:
            quote = utf16[2 * span["begin"] : 2 * span["end"]]
            span["%QUOTE"] = quote.decode("utf-16-le", "replace")
        text = utf16.decode("utf-16-le") if plan.is_gold and not plan.has_texts else None
        sofa = {"%TYPE": "uima.cas.Sofa", "sofaString": text}
        yield Where(file.shown), {"%FEATURE_STRUCTURES": [sofa, *spans]}


def _parse_webanno(file: File) -> tuple[bytearray, list[Object]]:
    """Return the text in UTF-16, whose code units the offsets count, and the spans."""
    layers: list[list[str]] = []
    sentence_lines: list[str] = []
    utf16 = bytearray()
    spans: dict[object, Object] = {}
    for number, line in enumerate(_LINE_BREAK.split(file.text()), 1):
        if line.startswith("#T_SP="):
            layers.append(line.removeprefix("#T_SP=").rstrip("\t").split("|"))
        elif line.startswith("#Text="):
            sentence_lines.append(_unescape_tsv(line.removeprefix("#Text=").rstrip("\t")))
        elif row := _TSV_TOKEN_ROW.fullmatch(line):
            start, end = int(row[2][:12]), int(row[3][:12])
            if sentence_lines:  # The first token of a sentence shows where that sentence starts.
                gap = start - len(utf16) // 2
                if not 0 <= gap <= _MAX_GAP_BETWEEN_SENTENCES:
                    raise file.line(number).error("this sentence does not follow the last one.")
                utf16 += (" " * gap + "\n".join(sentence_lines)).encode("utf-16-le")
                sentence_lines = []
            for key, features in _token_annotations(layers, row[4].split("\t")[1:], number):
                span = spans.setdefault(key, {"begin": start, "end": end})
                span |= features
                span["begin"], span["end"] = min(span["begin"], start), max(span["end"], end)
        elif line.strip() and not line.startswith("#"):
            raise file.line(number).error("this is not a row of WebAnno TSV 3.")
    return utf16, list(spans.values())


def _token_annotations(
    layers: list[list[str]], cells: list[str], line: int
) -> Iterator[tuple[object, Object]]:
    """Yield each annotation on a token, with a key that all tokens of that annotation share."""
    for layer, *features in layers:
        features = features or [""]
        layer_cells, cells = cells[: len(features)], cells[len(features) :]
        # A slot feature takes two columns, and neither holds a label.
        roles = [index for index, name in enumerate(features) if name.startswith("ROLE_")]
        for index, (feature, cell) in enumerate(zip(features, layer_cells, strict=False)):
            if cell == "_" or index in roles or index - 1 in roles:
                continue
            for position, (value, annotation_id) in enumerate(_TSV_VALUE.findall(cell)):
                label = {} if value == "*" else {feature: _unescape_tsv(value)}
                yield (layer, annotation_id or (line, position)), {"%TYPE": layer, **label}


def _unescape_tsv(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _TSV_ESCAPES.get(match[1], match[1]), text)


BRAT = Brat(
    "brat",
    unit_varies=True,
    quotes="any spacing",
    suffixes=(".ann",),
    has_records=False,
    may_be_empty=True,
    saves_unannotated=True,
)
I2B2 = I2b2("i2b2", quotes="any spacing", suffixes=(".xml",), has_records=False)
CAS_JSON = CasJson("cas-json", "utf16", has_annotators=True, keeps_sides_apart=True)
CAS_XMI = CasXmi("cas-xmi", "utf16", suffixes=(".xmi",), has_records=False, has_annotators=True)
WEBANNO_TSV = WebAnnoTsv(
    "webanno-tsv",
    "utf16",
    quotes="any spacing",
    suffixes=(".tsv",),
    has_records=False,
    has_annotators=True,
)
