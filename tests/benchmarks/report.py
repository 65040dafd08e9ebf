"""Print the tables of docs/performance.md from the results that `run.py` saved.

The page says what goes where: `<!-- results: digits stream -->` up to `<!-- end -->` holds those workloads.
"""

import argparse
import re
from pathlib import Path

import results
from timing import ROOT, duration, memory, number, verdict

PAGE = ROOT / "docs" / "performance.md"
CHART = ROOT / "docs" / "images" / "speed.svg"
WEAKEST = 8
_PLACE = re.compile(r"(<!-- results: (.*?) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(*rows):
    """Markdown, without the columns that no row fills."""
    heading, *body = rows
    if not body:
        return ""
    filled = [column for column in range(len(heading)) if any(row[column] for row in body)]
    lines = [" | ".join(row[column].replace("|", r"\|") for column in filled) for row in rows]
    lines.insert(1, " | ".join(["---"] * len(filled)))
    return "".join(f"| {line} |\n" for line in lines)


def comparisons(saved, names):
    rows, with_avx2 = [], {each.key: number(each.ratio) for each in results.ratios(saved, names, "avx2")}
    previous = None
    for each in results.ratios(saved, names):
        ours, peer = each.finding["sides"][0], each.peer
        time = f"{duration(ours['seconds'])} {each.finding['unit']}".strip()
        own = f"`{each.workload}` {each.finding['label']}".strip(), time, memory(ours["peak_bytes"])
        theirs = peer["name"], duration(peer["seconds"]), memory(peer["peak_bytes"]), peer["check"]
        outcome = (
            f"**{number(each.ratio)}**",
            verdict(each.ratio, peer["target"]),
            with_avx2.get(each.key, ""),
        )
        rows.append((*(("",) * 3 if each.finding is previous else own), *theirs, *outcome))
        previous = each.finding
    heading = "Workload", "Ours", "Peak", "Peer", "Its time", "Its peak", "Answers", "Times as fast", "Target"
    return table((*heading, "With AVX2"), *rows)


def figures(saved, names):
    def shown(each):
        return f"{number(each['value'])} {each['unit']}".strip()

    with_avx2 = {
        (name, each["label"]): shown(each) for name, each in results.of(saved, names, "figure", "avx2")
    }
    rows = [
        (
            f"`{name}`" if len(names) > 1 else "",
            each["label"],
            f"**{shown(each)}**",
            each["detail"],
            verdict(each["value"], each["at_least"], each["at_most"]),
            with_avx2.get((name, each["label"]), ""),
        )
        for name, each in results.of(saved, names, "figure")
    ]
    return table(("Workload", "What", "Measured", "From", "Target", "With AVX2"), *rows)


def points(found):
    def row(point):
        python = duration(point["ours"]), point["peer"], f"**{number(point['theirs'] / point['ours'])}**"
        if "command" not in point:
            return point["label"], *python, "", ""
        return point["label"], *python, duration(point["command"]), number(point["script"] / point["command"])

    return table(
        ("Point", "Python", "Best peer", "Times as fast", "`thrc run`", "Against its script"),
        *map(row, found),
    )


def block(saved, names):
    """The text for one place in the page, which is empty if nothing was measured for it."""
    ranked = results.worst_points(saved)
    match names:
        case ["machine"]:
            return f"{saved['host']['machine']}.\n" if "host" in saved else ""
        case ["weakest"]:
            return points(ranked[:WEAKEST])
        case ["sweep"]:
            ahead = sum(point["theirs"] >= point["ours"] for point in ranked)
            whole = [point["script"] >= point["command"] for point in ranked if "command" in point]
            summary = f"From Python we are ahead at {ahead} of {len(ranked)} points"
            summary += f", and as a command at {sum(whole)} of {len(whole)}" * bool(whole) + ".\n\n"
            folded = f"<details><summary>Every point, worst first</summary>\n\n{points(ranked)}\n</details>\n"
            return summary + folded if ranked else ""
    return "\n".join(filter(None, (comparisons(saved, names), figures(saved, names))))


def filled(page, saved):
    """A place for which there are no results keeps what it holds."""

    def replaced(place):
        text = block(saved, place[2].split())
        return f"{place[1]}\n{text}\n{place[3]}" if text else place[0]

    return _PLACE.sub(replaced, page)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=results.PATH, metavar="FILE")
    parser.add_argument("--write", action="store_true", help="put them into the page, and draw its chart")
    options = parser.parse_args()
    saved, page = results.load(options.results), PAGE.read_text(encoding="utf-8")
    if "host" not in saved:
        parser.error(f"{options.results} holds no results; run.py makes them")
    print(*filter(None, (block(saved, place[2].split()) for place in _PLACE.finditer(page))), sep="\n")
    if options.write:
        from chart import draw

        PAGE.write_text(filled(page, saved), encoding="utf-8")
        draw(saved, CHART)


if __name__ == "__main__":
    main()
