"""An XMP packet (ISO 16684-1) as properties that can be read and set, with all the rest kept."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Literal

from lxml import etree

from vlmt.formats.limits import MAX_NESTING, MAX_XMP_BYTES
from vlmt.formats.xml_tokens import NOT_IN_XML
from vlmt_common.errors import VlmtError

Element = Any  # lxml's
Form = Literal["Text", "Alt", "Bag", "Seq"]

NAMESPACES = {
    "x": "adobe:ns:meta/",
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "xml": "http://www.w3.org/XML/1998/namespace",
    "dc": "http://purl.org/dc/elements/1.1/",
    "photoshop": "http://ns.adobe.com/photoshop/1.0/",
    "xmp": "http://ns.adobe.com/xap/1.0/",
    "xmpNote": "http://ns.adobe.com/xmp/note/",
    "Iptc4xmpCore": "http://iptc.org/std/Iptc4xmpCore/1.0/xmlns/",
    "Iptc4xmpExt": "http://iptc.org/std/Iptc4xmpExt/2008-02-29/",
}
DEFAULT = "x-default"  # the language alternative that a program shows if it knows no others
_EMPTY = f'<rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}"/>'.encode()
_WRAPPER = '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>\n{}\n<?xpacket end="w"?>\n'


def qualified(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


LANGUAGE = qualified("xml:lang")
_RDF, _DESCRIPTION, _ITEM, _ABOUT = map(qualified, ("rdf:RDF", "rdf:Description", "rdf:li", "rdf:about"))


class Packet:
    def __init__(self, data: bytes = _EMPTY, file: str = "") -> None:
        root = _parsed(data, file)
        if (rdf := next(root.iter(_RDF), None)) is None:
            if root.tag != qualified("x:xmpmeta"):
                raise VlmtError(f"{file} is not XMP, for it has no <rdf:RDF>: save the metadata again.")
            rdf = etree.SubElement(root, _RDF, nsmap={"rdf": NAMESPACES["rdf"]})
        self._rdf = rdf
        self._properties: dict[str, Element] = {}
        for description in rdf.iterchildren(etree.Element):
            for name in [each for each in description.attrib if each[0] == "{" and not _is_syntax(each)]:
                etree.SubElement(description, name).text = description.attrib.pop(name)
            for element in description.iterchildren(etree.Element):
                if not _has_value(self._properties.get(element.tag)):
                    self._properties[element.tag] = element

    def items(self, name: str) -> list[Element]:
        """The elements that hold a property's texts: those of its list, or itself."""
        if (element := self._properties.get(qualified(name))) is None:
            return []
        return list(element.iterfind(f"*/{_ITEM}")) or [element]

    def texts(self, name: str) -> list[str]:
        """Those at any depth."""
        element = self._properties.get(qualified(name))
        return [] if element is None else [value for _, value in _values(element, "")]

    def setdefault(self, name: str, form: Form, texts: Sequence[str]) -> None:
        """Give it these texts, unless it has one."""
        if texts and not self.texts(name):
            prefix = name.partition(":")[0]
            element = etree.Element(qualified(name), nsmap={prefix: NAMESPACES[prefix]})
            self._put(element)
            holder = element if form == "Text" else etree.SubElement(element, qualified(f"rdf:{form}"))
            for text in texts if form in ("Bag", "Seq") else texts[:1]:
                attributes = {LANGUAGE: DEFAULT} if form == "Alt" else {}
                set_text(holder if form == "Text" else etree.SubElement(holder, _ITEM, attributes), text)

    def set_alternative(self, name: str, language: str, text: str) -> None:
        if (items := self.items(name))[0].tag != _ITEM:  # some programs write one text, without the list
            default = text_of(items[0])
            self.remove(name)
            self.setdefault(name, "Alt", [default])
            items = self.items(name)
        item = next((each for each in items if language_of(each).lower() == language.lower()), None)
        set_text(etree.SubElement(items[0].getparent(), _ITEM, {LANGUAGE: language}) if item is None else item, text)

    def remove(self, name: str) -> None:
        if (element := self._properties.pop(qualified(name), None)) is not None:
            element.getparent().remove(element)

    def fill_from(self, other: Packet, names: Collection[str] | None = None) -> None:
        """Take those of its properties that have no value here."""
        for tag, element in other._properties.items():
            if (names is None or tag in map(qualified, names)) and not _has_value(self._properties.get(tag)):
                self._put(element)

    def values(self) -> list[tuple[str, str]]:
        """Each with its path, in a form that is the same for all of RDF's ways to write them."""
        return sorted(pair for element in self._rdf.iterfind("*/*") for pair in _values(element, ""))

    def serialised(self) -> bytes:
        root = etree.Element(qualified("x:xmpmeta"), nsmap={"x": NAMESPACES["x"]})
        root.append(self._rdf)
        self._rdf.tail = None
        etree.indent(root, " ")
        return _WRAPPER.format(etree.tostring(root, encoding="unicode")).encode()

    def _put(self, element: Element) -> None:
        if (old := self._properties.get(element.tag)) is not None:
            old.getparent().remove(old)
        if (description := self._rdf.find(_DESCRIPTION)) is None:
            description = etree.SubElement(self._rdf, _DESCRIPTION, {_ABOUT: ""})
        description.append(element)
        self._properties[element.tag] = element


def text_of(item: Element) -> str:
    return str(_holder(item).text or "")


def set_text(item: Element, text: str) -> None:
    _holder(item).text = NOT_IN_XML.sub("", text)


def language_of(item: Element) -> str:
    return str(item.get(LANGUAGE, DEFAULT))


def _holder(item: Element) -> Element:
    """A text with qualifiers lies in an element of its own."""
    return next(item.iter(qualified("rdf:value")), item)


def _parsed(data: bytes, file: str) -> Element:
    if len(data) > MAX_XMP_BYTES:
        raise VlmtError(
            f"The XMP of {file} is over the limit of {MAX_XMP_BYTES >> 20} MiB: remove its editing history."
        )
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    try:
        # Programs pad a packet with zero bytes, which only UTF-16 and UTF-32 need.
        root = etree.fromstring(data if b"\0" in data[:4] else data.rstrip(b"\0 \t\r\n").lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise VlmtError(f"The XMP of {file} is not well-formed XML ({error.msg}): save the metadata again.") from error
    if root.getroottree().docinfo.doctype:
        raise VlmtError(f"The XMP of {file} has a DOCTYPE, whose entities vlmt does not expand: remove it.")
    if root.find("/".join("*" * MAX_NESTING)) is not None:
        raise VlmtError(f"The XMP of {file} is nested over {MAX_NESTING} deep, which is the limit: flatten it.")
    return root


def _is_syntax(name: str) -> bool:
    return name.startswith((qualified("rdf:"), qualified("xml:")))


def _has_value(element: Element | None) -> bool:
    return element is not None and any(_values(element, ""))


def _values(element: Element, path: str) -> Iterator[tuple[str, str]]:
    language = language_of(element).lower()
    path += element.tag * (not _is_syntax(element.tag)) + f"[{language}]" * (language != DEFAULT)
    resource = element.get(qualified("rdf:resource"))
    found = [(path, resource or element.text or "")]
    found += ((path + name, value) for name, value in element.attrib.items() if not _is_syntax(name))
    yield from ((where, " ".join(value.split())) for where, value in found if value.strip())
    for child in element.iterchildren(etree.Element):
        yield from _values(child, path)
