"""ASAP's XML, in which CAMELYON's outlines come."""

import re
from collections.abc import Iterator, Sequence
from xml.etree import ElementTree

import numpy as np
import shapely

from histoview.outlines import limits
from histoview.outlines.classes import CUT_OUT, UNGROUPED, role_of
from histoview.outlines.colours import class_colour, class_colours
from histoview.outlines.outline import Outline, OutlineError
from histoview.outlines.source import OutlineFormat, Source, number, xml_root

_SPLINE_STEPS = 8
_NOT_XML = re.compile("[^\t\n\r -\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def _read(source: Source) -> Iterator[Outline]:
    root = source.xml()
    parents = {group.get("Name", ""): group.get("PartOfGroup", UNGROUPED) for group in root.iter("Group")}
    for annotation in root.iter("Annotation"):
        coordinates = annotation.findall("Coordinates/Coordinate")
        if all("Order" in coordinate.attrib for coordinate in coordinates):
            coordinates.sort(key=lambda coordinate: number(coordinate.get("Order")))
        pairs = [(coordinate.get("X"), coordinate.get("Y")) for coordinate in coordinates]
        match shape := annotation.get("Type", "Polygon").strip().lower():
            case "polygon" | "rectangle" | "none":
                geometry = source.area(pairs)
            case "spline":
                geometry = source.filled(_spline(source.vertices(pairs)))
            case "dot" | "pointset":
                geometry = source.points(pairs)
            case "measurement":
                geometry = source.line(pairs)
            case _:
                raise OutlineError(f"it has an annotation of the unknown type {shape[:40]!r}.")
        kind = _kind(annotation.get("PartOfGroup", UNGROUPED), parents)
        yield Outline(geometry, kind, annotation.get("Name", ""))


def _kind(group: str, parents: dict[str, str]) -> str:
    """The group's name. One that means nothing known shows its parent too, as in `Tumor: Left`."""
    parent = parents.get(group, UNGROUPED)
    return group if parent in ("", UNGROUPED, group) or role_of(group) else f"{parent}: {group}"


def _spline(controls: np.ndarray) -> np.ndarray:
    """The closed Catmull-Rom curve that ASAP draws through the control points."""
    limits.require_at_most(len(controls) * _SPLINE_STEPS, limits.MAX_VERTICES, "vertices")
    t = np.arange(_SPLINE_STEPS)[:, None] / _SPLINE_STEPS
    weights = t ** np.arange(4) @ np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2
    neighbours = np.stack([np.roll(controls, shift, axis=0) for shift in (1, 0, -1, -2)], axis=1)
    return (weights @ neighbours).reshape(-1, 2) if len(controls) > 2 else controls


def as_text(outlines: Sequence[Outline]) -> str:
    """ASAP has no holes, so each becomes an outline in the group `Exclusion`, as do cut-outs."""
    root = ElementTree.Element("ASAP_Annotations")
    listing, groups = (ElementTree.SubElement(root, tag) for tag in ("Annotations", "AnnotationGroups"))
    colours: dict[str, str] = {}
    by_class = class_colours(outline.kind for outline in outlines)
    for outline in outlines:
        for shape, group, points in _annotations(outline):
            colour = colours.setdefault(group, by_class.get(group) or class_colour(group))
            name = outline.name or f"Annotation {len(listing)}"
            node = ElementTree.SubElement(listing, "Annotation", Name=name, Type=shape, PartOfGroup=group, Color=colour)
            vertices = ElementTree.SubElement(node, "Coordinates")
            for order, (x, y) in enumerate(points.tolist()):
                ElementTree.SubElement(vertices, "Coordinate", Order=str(order), X=repr(x), Y=repr(y))
    for group, colour in colours.items():
        if group != UNGROUPED:
            node = ElementTree.SubElement(groups, "Group", Name=group, PartOfGroup=UNGROUPED, Color=colour)
            ElementTree.SubElement(node, "Attributes")
    ElementTree.indent(root, "\t")
    return _NOT_XML.sub(" ", f'<?xml version="1.0"?>\n{ElementTree.tostring(root, encoding="unicode")}\n')


def _annotations(outline: Outline) -> Iterator[tuple[str, str, np.ndarray]]:
    group = CUT_OUT if outline.cut_out else outline.kind or "Unclassified"
    for part in shapely.get_parts(shapely.get_parts(outline.geometry)):
        points = shapely.get_coordinates(part)
        if isinstance(part, shapely.Polygon):
            yield "Polygon", group, shapely.get_coordinates(part.exterior)[:-1]
            is_cut_out = role_of(group) == "benign"
            for hole in part.interiors:  # a hole in a cut-out is not known to be tumour
                yield "Polygon", "Unclassified" if is_cut_out else CUT_OUT, np.array(hole.coords)[:-1]
        else:
            yield {1: "Dot", 2: "Measurement"}.get(len(points), "PointSet"), group, points


FORMAT = OutlineFormat("ASAP XML", (".xml",), lambda head: xml_root(head) == "ASAP_Annotations", _read)
