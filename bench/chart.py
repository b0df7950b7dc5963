"""Draws the JSON of speed.py, read from standard input, as an SVG bar chart on standard output."""

import json
import sys
from html import escape
from typing import Any

LEFT, TOP, UNIT, BAR, GAP = 130, 56, 210, 13, 10
COLOURS = ("#2563a8", "#e08a2c", "#3f9b5f", "#8a56ac")


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{BAR - 1}" fill="{colour}"/>'


def draw(report: dict[str, Any]) -> str:
    ratios = {(row["model"], row["threads"]): min(row["speedup"].values()) for row in report["results"]}
    models = sorted(
        {model for model, _ in ratios}, key=lambda name: (-max(r for (m, _), r in ratios.items() if m == name), name)
    )
    colours = dict(zip(sorted({threads for _, threads in ratios}), COLOURS, strict=False))
    step = BAR * len(colours) + GAP
    width, height = max(LEFT + UNIT * max(ratios.values()) + 60, 640), TOP + step * len(models) + 20
    parts = [text(10, 18, f"The faster peer's time over Tenon's, on {report['cpu']}")]
    for number, (threads, colour) in enumerate(colours.items()):
        x = LEFT + 110 * number
        parts += [bar(x, 30, BAR, colour), text(x + 18, 40, f"{threads} thread{'s' * (threads > 1)}")]
        for row, model in enumerate(models):
            y, ratio = TOP + step * row + BAR * number, ratios[model, threads]
            parts += [bar(LEFT, y, UNIT * ratio, colour), text(LEFT + UNIT * ratio + 4, y + 10, f"{ratio:.2f}")]
    parts += [text(LEFT - 8, TOP + step * (row + 0.5), model, "end") for row, model in enumerate(models)]
    parts.append(f'<path d="M{LEFT + UNIT} {TOP - 6}V{height - 22}" stroke="#222" stroke-dasharray="4 3"/>')
    parts.append(text(LEFT + UNIT, height - 8, "level", "middle"))
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height}" font-family="sans-serif" '
    return "\n".join([f'{opening}font-size="12">', '<rect width="100%" height="100%" fill="#fff"/>', *parts, "</svg>"])


if __name__ == "__main__":
    print(draw(json.load(sys.stdin)))
