"""Draws rows as an SVG bar chart: each server's rate as a share of one reference's."""
from pathlib import Path
from xml.etree import ElementTree

from harness import BenchError, Row

REFERENCE = "reflector"
OURS = "Millrace"
COLOURS = ("#1b6ec2", "#d9822b", "#8a5fbf", "#3a9d6b", "#8c8c8c", "#b8455a")
LEFT, SPAN, RIGHT, TOP = 250, 460, 60, 60
BAR, GAP = 13, 14

Shares = dict[str, dict[str, float]]


def shares_of(rows: list[Row]) -> Shares:
    """By case, then by server."""
    shares: Shares = {}
    for limit in rows:
        if limit.peer_name != REFERENCE or limit.lower_is_better or not limit.peer:
            continue
        others = {row.peer_name: row.peer / limit.peer for row in rows
                  if row.case == limit.case and row is not limit and row.peer_name and row.peer}
        label = f"{limit.case} ({limit.details['placement']})"
        shares[label] = {OURS: limit.ours / limit.peer, **others}
    return shares


def draw(rows: list[Row], path: Path) -> None:
    shares = shares_of(rows)
    if not shares:
        raise BenchError("--chart: nothing to draw; it needs a rate from the echo suite")
    servers = list(dict.fromkeys(name for case in shares.values() for name in case))
    colours = {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(servers)}
    scale = SPAN / max(1, *(share for case in shares.values() for share in case.values()))
    width = LEFT + SPAN + RIGHT
    height = TOP + sum(len(case) * BAR + GAP for case in shares.values())
    svg = ElementTree.Element("svg", {
        "xmlns": "http://www.w3.org/2000/svg", "width": str(width), "height": str(height),
        "font-family": "sans-serif", "font-size": "12"})

    def box(x: float, y: float, wide: float, high: float, colour: str) -> None:
        ElementTree.SubElement(svg, "rect", x=f"{x:.0f}", y=f"{y:.0f}", width=f"{wide:.0f}",
                               height=f"{high:.0f}", fill=colour)

    def text(x: float, y: float, words: str, anchor: str = "start") -> None:
        ElementTree.SubElement(svg, "text", {"text-anchor": anchor}, x=f"{x:.0f}",
                               y=f"{y:.0f}").text = words

    box(0, 0, width, height, "white")
    text(12, 20, f"Echo on one core over memif, as a share of the {REFERENCE}'s rate")
    for i, name in enumerate(servers):
        x = 12 + i * (width - 12) / len(servers)
        box(x, 32, BAR, BAR, colours[name])
        text(x + BAR + 5, 43, name)
    box(LEFT + scale, TOP, 1, height - TOP - GAP, "#bbbbbb")
    y = TOP
    for label, case in shares.items():
        text(LEFT - 8, y + len(case) * BAR / 2 + 4, label, "end")
        for name, share in case.items():
            box(LEFT, y, share * scale, BAR - 1, colours[name])
            text(LEFT + share * scale + 4, y + BAR - 2, f"{share:.2f}")
            y += BAR
        y += GAP
    ElementTree.indent(svg)
    try:
        path.write_text(ElementTree.tostring(svg, encoding="unicode") + "\n")
    except OSError as error:
        raise BenchError(f"--chart {path}: {error.strerror}") from error
