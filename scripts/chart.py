"""Draws each layer's speed as a dot, and each workload's mean as a bar, on a logarithmic axis."""

from math import log2
from statistics import geometric_mean

LEFT, RIGHT, ROW = 330, 790, 26
TICKS = (0.25, 0.5, 1, 2, 4, 8)


def pixel(speed: float) -> float:
    share = log2(speed / TICKS[0]) / log2(TICKS[-1] / TICKS[0])
    return round(LEFT + (RIGHT - LEFT) * min(max(share, 0), 1), 1)


def strip_chart(rows: dict[str, list[float]], caption: str) -> str:
    bottom = ROW * len(rows) + 8
    parts = ['<rect width="100%" height="100%" fill="#fff"/>']
    for tick in TICKS:
        parts.append(
            f'<path d="M{pixel(tick)} 4V{bottom}" stroke="{"#1d2330" if tick == 1 else "#dde2ea"}"/>'
        )
        parts.append(f'<text x="{pixel(tick)}" y="{bottom + 16}" text-anchor="middle">{tick}x</text>')
    for number, (title, speeds) in enumerate(rows.items()):
        y = ROW * number + 18
        dots = "".join(f'<circle cx="{pixel(speed)}" cy="{y}" r="4"/>' for speed in speeds)
        parts.append(f'<text x="{LEFT - 10}" y="{y + 4}" text-anchor="end">{title}</text>')
        parts.append(f'<g fill="#0072b2" fill-opacity="0.35">{dots}</g>')
        parts.append(
            f'<path d="M{pixel(geometric_mean(speeds))} {y - 10}v20" stroke="#d55e00" stroke-width="3"/>'
        )
    parts.append(f'<text x="{(LEFT + RIGHT) // 2}" y="{bottom + 36}" text-anchor="middle">{caption}</text>')
    box = f'viewBox="0 0 810 {bottom + 46}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {box} font-family="sans-serif" font-size="13">'
    return "\n".join((opening, *parts, "</svg>\n"))
