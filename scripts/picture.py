"""Draws a trial for the README, with a lane for each process."""

from html import escape

from resume_conform.reports.timeline import moments

LANE, ROW, LEFT, TOP = 310, 24, 76, 84
COLOURS = {"duplicate": "#c62828", "kill": "#c62828", "fault": "#9a6700", "effect": "#1a7f37"}


def text(x, y, words, colour="#57606a", more=""):
    return f'<text x="{x}" y="{y}" fill="{colour}" {more}>{escape(words)}</text>'


def timeline_svg(title, history):
    shown = [moment for moment in moments(history) if moment.process]
    lanes = {p: LEFT + LANE * n for n, p in enumerate(dict.fromkeys(m.process for m in shown))}
    width, height = LEFT + LANE * len(lanes) + 20, TOP + ROW * len(shown)
    parts = [
        f'<rect width="{width}" height="{height}" rx="8" fill="#fff" stroke="#d0d7de"/>',
        text(16, 28, title, "#1f2328", 'font-weight="bold" font-size="15"'),
    ]
    for process, x in lanes.items():
        rows = [TOP + ROW * n - 4 for n, moment in enumerate(shown) if moment.process == process]
        parts.append(text(x - 4, TOP - 26, f"process {process}"))
        parts.append(f'<path d="M{x} {rows[0]}V{rows[-1]}" stroke="#afb8c1" stroke-width="2"/>')
    for number, moment in enumerate(shown):
        x, y = lanes[moment.process], TOP + ROW * number
        colour = COLOURS.get(moment.mark, "#1f2328" if moment.mark == "call" else "#57606a")
        weight = 'font-weight="bold"' if moment.mark in ("duplicate", "effect") else ""
        parts += [
            text(LEFT - 16, y, f"{moment.milliseconds} ms", more='text-anchor="end"'),
            f'<circle cx="{x}" cy="{y - 4}" r="4" fill="{colour}"/>',
            text(x + 12, y, moment.text.partition(", given")[0], colour, weight),
        ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}"'
        ' font-family="sans-serif" font-size="13">\n' + "\n".join(parts) + "\n</svg>\n"
    )
