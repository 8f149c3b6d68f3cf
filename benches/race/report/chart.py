"""The wall times as an SVG chart: a panel of bars for each workload, each to its own scale."""

import math
from html import escape

from race.results import Result
from race.workloads.model import tool_of

PANEL_WIDTH, NAME_WIDTH, BAR_WIDTH, LINE, MARGIN = 520, 250, 200, 18, 12
COLOURS = {"sqarrow": "#d9480f", "floor": "#ced4da"}
PEER_COLOUR = "#5c7c99"


def label(x: float, line: int, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{line * LINE + 13}" {style}>{escape(text)}</text>'


def panel(result: Result) -> list[str]:
    """Its markup, a line of the picture at a time."""
    times = {name: record.medians.get("wall_seconds", math.inf) for name, record in result.records.items()}
    longest = max(filter(math.isfinite, times.values()), default=1)
    lines = [label(0, 0, result.label, 'font-weight="bold"')]
    for line, (name, seconds) in enumerate(sorted(times.items(), key=lambda entry: entry[1]), 1):
        error = result.records[name].error
        width = 0 if error else max(1, BAR_WIDTH * seconds / longest)
        colour = COLOURS.get(tool_of(name), PEER_COLOUR)
        lines.append(
            label(NAME_WIDTH - 6, line, name, 'text-anchor="end"')
            + f'<rect x="{NAME_WIDTH}" y="{line * LINE + 2}" width="{width:.1f}" height="14" fill="{colour}"/>'
            + label(NAME_WIDTH + width + 4, line, error.split(":")[0].lower() if error else f"{seconds:.2f} s")
        )
    return lines


def as_svg(results: list[Result]) -> str:
    parts = [label(MARGIN, 0, "Median wall time; shorter is better. Each workload has its own scale.")]
    heights = [2 * LINE] * min(2, len(results))
    for lines in map(panel, results):
        column = heights.index(min(heights))
        parts += [f'<g transform="translate({MARGIN + column * PANEL_WIDTH} {heights[column]})">', *lines, "</g>"]
        heights[column] += (len(lines) + 1) * LINE
    size = f'width="{len(heights) * PANEL_WIDTH + 2 * MARGIN}" height="{max(heights)}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([start, '<rect width="100%" height="100%" fill="white"/>', *parts, "</svg>\n"])
