"""The tables of docs/performance.md."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import starmap
from statistics import geometric_mean, median

from suites import GROUPS, Measurement

Rows = Mapping[str, list[Measurement]]  # This maps each row's title to its measurements.
Ratio = Callable[[Measurement], float]
Cells = Callable[[list[Measurement]], list[str]]

MOST_NAMED_CASES = 6


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(header) - 1)]
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))


def flattened(rows: Rows) -> list[Measurement]:
    return [m for measurements in rows.values() for m in measurements]


def thread_counts(measurements: list[Measurement]) -> list[int]:
    return sorted({m.threads for m in measurements})


def thread_headers(measurements: list[Measurement]) -> list[str]:
    return [f"{count} thread{'s' * (count > 1)}" for count in thread_counts(measurements)]


def spread_cells(measurements: list[Measurement], ratio: Ratio) -> list[str]:
    """A few layers can lift a mean, so this gives the median and the worst beside it."""
    by_count = ([ratio(m) for m in measurements if m.threads == n] for n in thread_counts(measurements))
    return [f"**{geometric_mean(all_):.2f}x**, {median(all_):.2f}x, {min(all_):.2f}x" for all_ in by_count]


def spread_table(rows: Rows, ratio: Ratio = Measurement.speed) -> str:
    rows = {**rows, "all": flattened(rows)} if len(rows) > 1 else rows
    cells = (
        [title, *spread_cells(measurements, ratio)] for title, measurements in rows.items() if measurements
    )
    return table(["workload", *thread_headers(flattened(rows))], cells)


def variant_table(measurements: list[Measurement], baselines: Mapping[str, str]) -> str:
    """Tabulates each variant's speed, as a multiple of the speed of its baseline."""

    def row(variant: str, baseline: str) -> list[str]:
        own = [m for m in measurements if m.has(variant)]
        cells = spread_cells(own, lambda m: m.speed(variant) / m.speed(baseline))
        return [f"`{variant}` against `{baseline}`", str(len(own) // len(cells)), *cells]

    return table(
        ["variant", "cases", *thread_headers(measurements)], (row(*pair) for pair in baselines.items())
    )


def slow_cases(rows: Rows, least_speed: float) -> str:
    slowest: dict[str, float] = {}
    for title, measurements in rows.items():
        for m in measurements:
            if m.speed() < slowest.get(name := f"{m.record['name']} ({title})", least_speed):
                slowest[name] = m.speed()
    words = [f"{name} {speed:.2f}x" for name, speed in sorted(slowest.items(), key=lambda item: item[1])]
    if len(words) > MOST_NAMED_CASES:
        words[MOST_NAMED_CASES:] = [f"and {len(words) - MOST_NAMED_CASES} more in the CSV"]
    return f"Below {least_speed}x, at the worse thread count: {', '.join(words) or 'none'}."


def by_group(measurements: list[Measurement]) -> Rows:
    return {group: [m for m in measurements if m.record["name"] in names] for group, names in GROUPS.items()}


def by_name(measurements: list[Measurement]) -> Rows:
    return {
        m.record["name"]: [one for one in measurements if one.record["name"] == m.record["name"]]
        for m in measurements
    }


def timed_cell(m: Measurement) -> str:
    return f"{1e3 * m.figure('seconds'):.{0 if m.figure('seconds') > 0.1 else 1}f} ms, **{m.speed():.2f}x**"


def timed_table(measurements: list[Measurement], kind: str, headers: Sequence[str], cells: Cells) -> str:
    """Each model's row has its time on each number of threads, and then the `cells` under the `headers`."""
    rows = ([name, *map(timed_cell, own), *cells(own)] for name, own in by_name(measurements).items())
    return table([kind, *thread_headers(measurements), *headers], rows)


def network_table(measurements: list[Measurement]) -> str:
    def cells(own: list[Measurement]) -> list[str]:
        return [f"{own[0].figure('error'):.1e}, {own[0].record['peers']['OpenVINO']['error']:.1e}"]

    return timed_table(measurements, "network", ["errors: ours, OpenVINO's"], cells)


def deployed_table(measurements: list[Measurement]) -> str:
    def cells(own: list[Measurement]) -> list[str]:
        peers = " and ".join(dict.fromkeys(m.record["peer"] for m in own))
        error, seconds = own[0].figure("error"), own[0].figure("generation_seconds")
        return [peers, f"{error:.0e}", f"{seconds:.0f} s"]

    return timed_table(measurements, "model", ["faster peer", "error", "generation"], cells)


def int8_table(measurements: list[Measurement]) -> str:
    def cells(own: list[Measurement]) -> list[str]:
        gains = ", ".join(f"{m.speed() / m.speed('f32'):.2f}x" for m in own)
        errors = (
            own[0].figure("error"),
            own[0].record["plain_error"],
            own[0].record["peers"]["OpenVINO"]["error"],
        )
        return [gains, ", ".join(f"{error:.2g}" for error in errors)]

    headers = ["against our f32", "errors: ours, ONNX Runtime's, OpenVINO's"]
    return timed_table(measurements, "network", headers, cells)


def band_table(measurements: list[Measurement]) -> str:
    def row(name: str, own: list[Measurement]) -> list[str]:
        workspaces = (f"{own[0].figure(key) / 2**20:,.0f} MiB" for key in ("bytes", "whole_bytes"))
        return [name, *(f"{m.figure('seconds'):.1f} s, **{m.speed():.2f}x**" for m in own), *workspaces]

    header = ["network", *thread_headers(measurements), "workspace", "the whole network's"]
    return table(header, (row(*item) for item in by_name(measurements).items()))


def shipping_table(measurements: list[Measurement]) -> str:
    on_all_cores = [m for m in measurements if m.threads == thread_counts(measurements)[-1]]
    figures: dict[str, tuple[Ratio, str]] = {
        "Generating from the ONNX file": (lambda m: m.figure("generation_seconds"), "{:.0f} s"),
        "The same, from the cache": (lambda m: m.figure("cached_seconds"), "{:.1f} s"),
        "The shared library": (lambda m: m.figure("library_bytes") / 1e6, "{:.2f} MB"),
        "The workspace's tensors, over the peak of live bytes": (
            lambda m: m.figure("workspace_share"),
            "{:.2f}",
        ),
        "From the weights file to the first result, over ONNX Runtime's time": (
            lambda m: (
                m.figure("first_call_seconds") / m.record["peers"]["ONNX Runtime"]["first_call_seconds"]
            ),
            "{:.2f}",
        ),
    }

    def row(title: str, figure: Ratio, form: str) -> list[str]:
        worst = max(on_all_cores, key=figure)
        return [
            title,
            form.format(median(map(figure, on_all_cores))),
            f"{form.format(figure(worst))} ({worst.record['name']})",
        ]

    return table(["", "median", "worst"], (row(title, *how) for title, how in figures.items()))


def gain_table(measurements: list[Measurement]) -> str:
    """Tabulates how many times as fast all threads are as one, for us and for the peer."""

    def row(group: str, own: list[Measurement]) -> list[str]:
        pairs = [(each[0], each[-1]) for each in by_name(own).values()]
        ours = geometric_mean(one.figure("seconds") / all_.figure("seconds") for one, all_ in pairs)
        share = geometric_mean(all_.speed() / one.speed() for one, all_ in pairs)
        return [group, f"{ours:.2f}x", f"{ours / share:.2f}x", f"**{share:.2f}**"]

    return table(
        ["workload", "in Chromium", "natively", "share"], starmap(row, by_group(measurements).items())
    )


def simulation_table(measurements: list[Measurement]) -> str:
    def row(name: str, own: list[Measurement]) -> list[str]:
        step = own[-1].record["schedules"]["cpu"]["limiting"]
        shapes = " ".join(re.findall(r"^\w+|(?<=input=)\S+|(?<=weight=)\S+", step["problem"]))
        return [name, *(f"{m.speed() / m.threads:.0%}" for m in own), f"{shapes}, in {step['tasks']} tasks"]

    counts = thread_counts(measurements)
    header = ["network", *(f"{count} cores" for count in counts), f"the step that loses most on {counts[-1]}"]
    return table(header, (row(*item) for item in by_name(measurements).items()))


def model_table(measurements: list[Measurement]) -> str:
    def cells(own: list[Measurement]) -> list[str]:
        last = own[-1]
        first_calls = f"{last.figure('cold_seconds'):.0f} s, {last.figure('cached_seconds'):.2f} s"
        frozen = f"{last.speed('frozen'):.2f}x" if last.has("frozen") else ""
        return [f"{last.speed('channels_last'):.2f}x", frozen, first_calls]

    return timed_table(measurements, "model", ["channels last", "`freeze`", "first call: cold, warm"], cells)
