"""Draws the ratios as an SVG chart: a bar for each, and a mark at its target."""

from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, indent, tostring

LABEL_WIDTH = 250
PANEL_WIDTH = 290
ROW_HEIGHT = 20
TOP = 34
# The length of a ratio of 1. Longer bars are cut off at LONGEST.
UNIT = 190
LONGEST = 1.25
MET, MISSED, INK = "#2f7d4f", "#c2571a", "#222"


@dataclass(frozen=True)
class Bar:
    panel: str
    title: str
    ratio: float
    target: float


def add(parent: Element, tag: str, text: str = "", **attributes: float | str) -> None:
    names = {name.replace("_", "-"): value for name, value in attributes.items()}
    shown = {name: v if isinstance(v, str) else f"{v:.1f}" for name, v in names.items()}
    SubElement(parent, tag, shown).text = text


def draw(bars: Sequence[Bar]) -> str:
    panels = list(dict.fromkeys(bar.panel for bar in bars))
    titles = list(dict.fromkeys(bar.title for bar in bars))
    bottom = TOP + ROW_HEIGHT * len(titles)
    size = {"width": str(LABEL_WIDTH + PANEL_WIDTH * len(panels)), "height": str(bottom + 30)}
    font = {"font-family": "sans-serif", "font-size": "12"}
    chart = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", **size, **font})
    add(chart, "rect", fill="white", **size)
    legend = (
        "Weft over the better peer; shorter is better. Grey line: the peer. Black mark: target."
    )
    add(chart, "text", legend, x=LABEL_WIDTH, y=bottom + 20, fill=INK)
    for row, title in enumerate(titles):
        y = TOP + ROW_HEIGHT * row + 12
        add(chart, "text", title, x=LABEL_WIDTH - 8, y=y, text_anchor="end", fill=INK)
    for column, panel in enumerate(panels):
        x = LABEL_WIDTH + PANEL_WIDTH * column
        add(chart, "text", panel, x=x, y=TOP - 12, font_weight="bold", fill=INK)
        add(chart, "rect", x=x + UNIT, y=TOP - 4, width=1, height=bottom - TOP + 4, fill="#aaa")
    for bar in bars:
        x = LABEL_WIDTH + PANEL_WIDTH * panels.index(bar.panel)
        y = TOP + ROW_HEIGHT * titles.index(bar.title)
        colour = MET if bar.ratio <= bar.target else MISSED
        add(
            chart,
            "rect",
            x=x,
            y=y + 2,
            width=UNIT * min(bar.ratio, LONGEST),
            height=12,
            fill=colour,
        )
        add(chart, "rect", x=x + UNIT * bar.target, y=y, width=2, height=16, fill=INK)
        add(chart, "text", f"{bar.ratio:#.2g}", x=x + UNIT * LONGEST + 5, y=y + 12, fill=colour)
    indent(chart)
    return tostring(chart, encoding="unicode") + "\n"
