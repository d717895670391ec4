"""INCEpTION's exports: UIMA CAS as JSON or XMI, and WebAnno TSV 3."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from evalcore.errors import Message, listing
from evalcore.read.files.inputs import File, in_memory, members_of
from evalcore.read.files.json_documents import Object, Objects
from evalcore.read.formats.standoff import parse_xml
from evalcore.read.plan import Format, ReadingPlan
from evalcore.read.records import Record, Where, blaming, span_label
from evalcore.read.schema import RawSpan
from evalcore.read.values import FAULTS, BadValueError, as_offset, as_text, scalar_text

EXPORT_JSON = "In INCEpTION, export as 'UIMA CAS JSON' (for a project, as its secondary format)."
IN_PROJECT = re.compile(r"(^|/)(annotation|curation)(_ser)?/[^/]+/[^/]+\.(json|zip|xmi|tsv|ser)$")

_CAS_UNITS = {"UTF-8": "utf8", "UTF-16": "utf16", "UTF-32": "codepoint"}
_NAMED_ENTITY = "de.tudarmstadt.ukp.dkpro.core.api.ner.type.NamedEntity"
_BUILT_IN = ("de.tudarmstadt.ukp.", "org.dkpro.", "uima.")
_LABEL_FEATURES = ("label", "value", "kind", "type", "entity_type", "category")
_STAGES = ("annotation", "curation")


@dataclass(frozen=True)
class CasJson(Format):
    layer: str | None = None
    feature: str | None = None  # that holds the label

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        if "_referenced_fss" in example:
            raise BadValueError(f"this is the legacy CAS JSON, which is not read. {EXPORT_JSON}")
        return "%FEATURE_STRUCTURES" in example

    def prepare(self, example: Object, plan: ReadingPlan, warnings: list[Message]) -> ReadingPlan:
        """One layer and feature serve the whole input, so every file is looked at first."""
        layers: dict[str, set[str]] = {}
        for file in plan.files:
            for where, cas in self.objects(file, plan):
                try:
                    for name, features in _layers(cas):
                        layers.setdefault(name, set()).update(features)
                except FAULTS as error:
                    raise where.error(self.problem(error)) from None
        with blaming(Where(plan.display_name)):
            layer, feature = _choose_layer(set(layers), plan.options.layer)
            feature = _choose_feature(layers.get(layer or "", set()), feature)
        told = "{file} has no span in any layer but tokens and the like."
        if not layer:
            warnings.append(plan.message("no_layer", told))
        format = replace(self, unit=_unit(example), layer=layer, feature=feature)
        return plan.with_format(format, id_source="file name")

    def read(self, file: File, plan: ReadingPlan, findings: Counter[str]) -> Iterable[Record]:
        own: Counter[str] = Counter()
        folder = file.path.parent
        in_project = plan.input.name in _STAGES and plan.files[0].path.parent.name
        for record in super().read(file, plan, own):
            record.id, record.findings = file.path.stem, own
            is_curated = folder.parent.name == "curation" or record.id == "CURATION_USER"
            if in_project or is_curated or folder.parent.name in _STAGES:
                record.id, record.annotator = folder.stem or record.id, file.path.stem
                record.curated, record.skipped = is_curated, file.path.stem == "INITIAL_CAS"
            yield record

    def convert(
        self, value: Object, where: Where, plan: ReadingPlan, findings: Counter[str]
    ) -> Iterable[Record]:
        structures = _structures(value)
        sofas = [item for item in structures if item["%TYPE"] == "uima.cas.Sofa"]
        sofa = (
            next((item for item in sofas if item.get("sofaID") == "_InitialView"), None) or sofas[0]
        )
        if _unit(value) != self.unit:
            raise BadValueError(
                "its offset-encoding differs from the first file's. Export them alike."
            )
        record = Record(where, text=as_text(sofa.get("sofaString")))
        about = next((item for item in structures if "Document" in item["%TYPE"]), {})
        record.language = scalar_text(about.get("language"))
        items = [item for item in structures if item["%TYPE"] == self.layer]
        if any(item.get("@sofa", sofa.get("%ID")) != sofa.get("%ID") for item in items):
            raise BadValueError("its spans lie in several views. Export a single view.")
        for item in items:
            start, end = (
                as_offset(item.get(key, 0), f"a span's {key}") for key in ("begin", "end")
            )
            label = span_label(item.get(self.feature or ""), findings)
            record.spans.append(RawSpan(start, end, label, item.get("%QUOTE")))
        yield record


def _unit(cas: Object) -> str:
    header = cas.get("%HEADER")
    return _CAS_UNITS.get(
        str(header.get("offset-encoding")) if isinstance(header, dict) else "", "utf16"
    )


def _structures(cas: Object) -> list[Object]:
    structures = cas["%FEATURE_STRUCTURES"]
    return list(structures.values() if isinstance(structures, dict) else structures)


def _layers(cas: Object) -> Iterator[tuple[str, set[str]]]:
    """The type of each span, and those of its features that hold a string."""
    for item in _structures(cas):
        if "end" in item and "@Governor" not in item:  # relations have offsets too
            strings = {key for key, v in item.items() if isinstance(v, str) and key[:1] not in "%@"}
            yield str(item["%TYPE"]), strings


def _choose_layer(layers: set[str], asked: str | None) -> tuple[str | None, str | None]:
    """The type and, if `--layer TYPE:FEATURE` names it, the feature that holds the label."""
    name, _, feature = (asked or "").partition(":")
    if not any(name in (layer, layer.rpartition(".")[2]) for layer in layers):
        # Tokens, sentences and the like have offsets too.
        own = {
            layer for layer in layers if layer == _NAMED_ENTITY or not layer.startswith(_BUILT_IN)
        }
        layers = own or layers & {"uima.tcas.Annotation"}
    matching = [layer for layer in layers if not name or name in (layer, layer.rpartition(".")[2])]
    if len(matching) == 1 or not layers:
        return next(iter(matching), None), feature or None
    raise _choice("the span layers are {names}. Choose one with {layer}.", layers)


def _choose_feature(features: set[str], asked: str | None) -> str | None:
    usual = [name for name in _LABEL_FEATURES if name in features]
    if asked in features or not features:
        return asked
    if asked is None and (usual or len(features) == 1):
        return (usual or list(features))[0]
    raise _choice(
        "the layer's features are {names}. Name the label's: {layer:TYPE:FEATURE}.", features
    )


def _choice(problem: str, names: set[str]) -> BadValueError:
    return BadValueError(Message("choose_layer", problem, names=listing(sorted(names), 30)))


CAS_JSON = CasJson("cas-json", "utf16", has_annotators=True, keeps_sides_apart=True)


# XML 1.1 allows control characters, and Python's parser does not. They pass as private ones.
_CONTROL = re.compile(r"&#(?:x0*(1?[0-9a-fA-F])|0*([12]?\d|3[01]));")
_PRIVATE = 0x10FF00
_ROW = re.compile(r"\d+-\d+(\.\d+)?\t(\d+)-(\d+)\t(.*)", re.DOTALL)
_VALUE = re.compile(r"((?:\\.|[^\\|\[])+)(?:\[(\d+)\])?")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r", "f": "\f", "b": "\b"}
_LONGEST_GAP = 2**20  # between two sentences


class Xmi(CasJson):
    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        first = plan.files[0]
        return (
            b"<xmi:XMI" in first.head() or first.suffix == ".xmi" or _packed_xmi(first) is not None
        )

    def objects(self, file: File, plan: ReadingPlan) -> Objects:
        source = _packed_xmi(file) or file
        text = _CONTROL.sub(_as_private, source.text())
        root = parse_xml(in_memory(source.name, source.shown, text.encode()))
        back = {_PRIVATE + code: code for code in range(32)}
        structures = []
        for element in root:
            space, _, name = element.tag[1:].partition("}")
            package = space.removeprefix("http:///").removesuffix(".ecore").replace("/", ".")
            item: Object = {"%TYPE": f"{package}.{name}"}
            for key, value in element.attrib.items():
                if key in ("sofa", "Governor") or key.endswith("}id"):
                    item["%ID" if key.endswith("}id") else f"@{key}"] = value
                elif key in ("begin", "end") and value.isdecimal():
                    item[key] = int(value[:12])
                elif value not in ("true", "false") or key == "sofaString":
                    item[key] = value.translate(back)
            structures.append(item)
        yield Where(file.shown), {"%FEATURE_STRUCTURES": structures}


def _packed_xmi(file: File) -> File | None:
    """Each document is exported in a zip of its own, with its type system."""
    if file.suffix != ".zip" or not file.head().startswith(b"PK"):
        return None
    found = [
        member
        for member in members_of(in_memory(file.name, file.shown, file.content()))
        if member.suffix == ".xmi"
    ]
    return found[0] if len(found) == 1 else None


def _as_private(reference: re.Match[str]) -> str:
    return chr(_PRIVATE + (int(reference[1], 16) if reference[1] else int(reference[2])))


class WebAnnoTsv(CasJson):
    """It does not record what lies between sentences, so a given text wins over its own."""

    def detect(self, example: Object, plan: ReadingPlan) -> bool:
        return b"#FORMAT=WebAnno TSV 3" in plan.files[0].head().replace(b"\0", b"")[:40]

    def objects(self, file: File, plan: ReadingPlan) -> Objects:
        layers: list[list[str]] = []
        sentence: list[str] = []
        text = bytearray()  # in UTF-16, as the offsets count
        spans: dict[object, Object] = {}
        for number, line in enumerate(re.split(r"\r\n|\n|\r", file.text()), 1):
            if line.startswith("#T_SP="):
                layers.append(line[6:].rstrip("\t").split("|"))
            elif line.startswith("#Text="):
                sentence.append(_unescaped(line[6:].rstrip("\t")))
            elif row := _ROW.fullmatch(line):
                start, end = int(row[2][:12]), int(row[3][:12])
                gap = start - len(text) // 2
                if sentence and not 0 <= gap <= _LONGEST_GAP:
                    raise file.line(number).error("this sentence does not follow the last one.")
                if sentence:
                    text += (" " * gap + "\n".join(sentence)).encode("utf-16-le")
                    sentence = []
                for key, item in _annotations(layers, row[4].split("\t")[1:], number):
                    span = spans.setdefault(key, {"begin": start, "end": end})
                    span |= item
                    span["begin"], span["end"] = min(span["begin"], start), max(span["end"], end)
            elif line.strip() and not line.startswith("#"):
                raise file.line(number).error("this is not a row of WebAnno TSV 3.")
        for span in spans.values():
            span["%QUOTE"] = text[2 * span["begin"] : 2 * span["end"]].decode(
                "utf-16-le", "replace"
            )
        own = text.decode("utf-16-le") if plan.is_gold and not plan.has_texts else None
        sofa = {"%TYPE": "uima.cas.Sofa", "sofaString": own}
        yield Where(file.shown), {"%FEATURE_STRUCTURES": [sofa, *spans.values()]}


def _annotations(
    layers: list[list[str]], cells: list[str], line: int
) -> Iterator[tuple[Any, Object]]:
    """Each annotation on a token, with a key that it shares with its other tokens."""
    for layer, *features in layers:
        features = features or [""]
        own, cells = cells[: len(features)], cells[len(features) :]
        # A slot feature takes two columns, and holds no label.
        slots = {
            at + n for at, name in enumerate(features) if name.startswith("ROLE_") for n in (0, 1)
        }
        for at, (feature, cell) in enumerate(zip(features, own, strict=False)):
            for stacked, (value, name) in enumerate(
                _VALUE.findall(cell) if cell != "_" and at not in slots else ()
            ):
                label = {} if value == "*" else {feature: _unescaped(value)}
                yield (layer, name or (line, stacked)), {"%TYPE": layer, **label}


def _unescaped(text: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), text)


XMI = Xmi("cas-xmi", "utf16", suffixes=(".xmi",), has_records=False, has_annotators=True)
WEBANNO_TSV = WebAnnoTsv("webanno-tsv", "utf16", quotes="any spacing", suffixes=(".tsv",),
                         has_records=False, has_annotators=True)  # fmt: skip
