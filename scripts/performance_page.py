"""Turns measurements into docs/performance.md."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean, median

from suites import Measurement, Suite

TEMPLATE = Path(__file__).with_suffix(".md")

Results = dict[Suite, list[Measurement]]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def thread_counts(results: Results) -> list[int]:
    return sorted({measurement.threads for measurements in results.values() for measurement in measurements})


def thread_headers(results: Results) -> list[str]:
    return [f"{count} thread{'s' * (count > 1)}" for count in thread_counts(results)]


def means(measurements: list[Measurement], ratio: Callable[[Measurement], float]) -> list[str]:
    counts = sorted({measurement.threads for measurement in measurements})
    return [f"{geometric_mean(ratio(m) for m in measurements if m.threads == n):.2f}x" for n in counts]


def ratio_table(results: Results, ratio: Callable[[Measurement], float] = Measurement.speed) -> str:
    rows = ([suite.title, *means(measurements, ratio)] for suite, measurements in results.items())
    return table(["workload", *thread_headers(results)], rows)


def schedule_table(results: Results) -> str:
    def row(schedule: str, title: str, measurements: list[Measurement]) -> list[str]:
        layers = str(len(measurements) // len(thread_counts(results)))
        return [
            f"`{schedule}`, {title}",
            layers,
            *means(measurements, lambda m: m.speed(schedule) / m.strict_speed()),
        ]

    rows = []
    for schedule in ("ascend", "table"):
        applicable = {suite.title: [m for m in all_ if m.has(schedule)] for suite, all_ in results.items()}
        applicable["**all**"] = [m for measurements in applicable.values() for m in measurements]
        rows += [
            row(schedule, title, measurements) for title, measurements in applicable.items() if measurements
        ]
    return table(["schedule and workload", "layers", *thread_headers(results)], rows)


def layer_table(measurements: list[Measurement], headers: list[str]) -> str:
    rows: dict[str, list[str]] = {}
    for m in measurements:
        algorithm = m.record["schedules"]["cpu"]["plan"]["algorithm"]
        row = rows.setdefault(m.record["name"], [m.record["name"], algorithm])
        row += [f"{1e3 * m.figure('seconds'):.3g}", f"{m.speed():.2f}x"]
    return table(
        ["layer", "algorithm", *(text for header in headers for text in (f"{header}, ms", "speed"))],
        rows.values(),
    )


def layer_section(suite: Suite, measurements: list[Measurement], headers: list[str]) -> str:
    return f"<details><summary>{suite.title}</summary>\n\n{layer_table(measurements, headers)}\n</details>"


def page(results: Results) -> str:
    everything = [m for measurements in results.values() for m in measurements]
    convolutions = {suite: all_ for suite, all_ in results.items() if not suite.is_pad}
    slowest = min((m for all_ in convolutions.values() for m in all_), key=Measurement.speed)
    generation = [m.figure("generation_seconds") for m in everything]
    return TEMPLATE.read_text().format(
        run=everything[0].record,
        cores=thread_counts(results)[-1],
        slowest_problem=slowest.record["problem"],
        slowest_speed=slowest.speed(),
        fast=ratio_table(convolutions),
        strict=ratio_table(convolutions, Measurement.strict_speed),
        pads=ratio_table({suite: all_ for suite, all_ in results.items() if suite.is_pad}),
        schedules=schedule_table(results),
        median_seconds=median(generation),
        worst_seconds=max(generation),
        scratch_kib=max(m.figure("scratch_bytes") for m in everything) / 1024,
        layers="\n\n".join(layer_section(*item, thread_headers(results)) for item in results.items()),
    )
