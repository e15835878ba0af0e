"""Turns measurements into docs/performance.md."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean, median

from chart import strip_chart
from suites import NARROW, Kind, Measurement, Suite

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


def of_kind(results: Results, *kinds: Kind) -> Results:
    return {suite: measurements for suite, measurements in results.items() if suite.kind in kinds}


def flattened(results: Results) -> list[Measurement]:
    return [m for measurements in results.values() for m in measurements]


def variant_table(results: Results, variants: Sequence[str], baseline: Callable[[Measurement], float]) -> str:
    def row(variant: str, title: str, measurements: list[Measurement]) -> list[str]:
        layers = str(len(measurements) // len(thread_counts(results)))
        return [
            f"`{variant}`, {title}",
            layers,
            *means(measurements, lambda m: m.speed(variant) / baseline(m)),
        ]

    rows = []
    for variant in variants:
        applicable = {
            full_title(suite): [m for m in all_ if m.has(variant)] for suite, all_ in results.items()
        }
        applicable["**all**"] = [m for measurements in applicable.values() for m in measurements]
        rows += [
            row(variant, title, measurements) for title, measurements in applicable.items() if measurements
        ]
    return table(["variant and workload", "layers", *thread_headers(results)], rows)


def full_title(suite: Suite) -> str:
    return suite.title + ", channels_first" * (suite.kind == Kind.ONEDNN_WITH_REORDERS)


def algorithm_of(measurement: Measurement) -> str:
    plan = measurement.record["schedules"]["cpu"]["plan"]
    tile = "x".join(map(str, plan["transform"].values())) if plan["algorithm"] == "winograd" else ""
    return f"{plan['algorithm']} {tile}".strip()


def layer_section(suite: Suite, measurements: list[Measurement], headers: list[str]) -> str:
    rows: dict[str, list[str]] = {}
    for m in measurements:
        share = (
            m.speed()
            if suite.kind == Kind.COPY
            else m.record["flops"] / m.figure("seconds") / m.record["peak_flops"]
        )
        row = rows.setdefault(m.record["name"], [m.record["name"], algorithm_of(m)])
        row += [f"{1e3 * m.figure('seconds'):.3g}", f"{m.speed():.2f}x", f"{share:.0%}"]
    columns = [text for header in headers for text in (f"{header}, ms", "speed", "of peak")]
    layers = table(["layer", "algorithm", *columns], rows.values())
    return f"<details><summary>{full_title(suite)}</summary>\n\n{layers}\n</details>"


def slow_layers(results: Results, least_speed: float) -> str:
    slow = sorted(
        (m.speed(), f"{m.record['name']}, of {full_title(suite)}", m.threads)
        for suite, measurements in results.items()
        for m in measurements
        if m.speed() < least_speed
    )
    return table(
        ["layer", "threads", "speed"],
        ([name, str(threads), f"{speed:.2f}x"] for speed, name, threads in slow),
    )


def model_table(results: Results) -> str:
    rows: dict[str, list[str]] = {}
    for suite, measurements in results.items():
        for m in measurements:
            name = f"{m.record['name']}, {suite.title}"
            errors = [f"{m.figure('error'):.0e}", f"{m.record['peer_error']:.0e}"]
            first_calls = [f"{m.figure(key):.2g} s" for key in ("cold_seconds", "cached_seconds")]
            row = rows.setdefault(name, [name, *errors, *first_calls])
            row.append(f"{1e3 * m.figure('seconds'):,.0f} ms, **{m.speed():.2f}x**")
    header = ["model", "error", "PyTorch's", "first call", "from the cache", *thread_headers(results)]
    return table(header, rows.values())


def search_figures(searches: list[Measurement]) -> dict[str, float]:
    finished = [m for m in searches if m.record["finished"]]
    return {
        "layers": len(searches),
        "budget": searches[0].record["budget"],
        "untuned": geometric_mean(
            m.figure("seconds") / m.figure("seconds", "tuned") if m.has("tuned") else 1 for m in searches
        )
        - 1,
        "speed": geometric_mean(m.speed() for m in finished),
        "finished": len(finished),
        "adams": sum(m.has("adams2019") for m in searches),
    }


def write(results: Results, library_bytes: int, folder: Path) -> None:
    last = of_kind(results, Kind.ONEDNN)
    convolutions = of_kind(results, Kind.ONEDNN, Kind.ONEDNN_WITH_REORDERS)
    native = of_kind(results, Kind.ONEDNN, Kind.ONEDNN_WITH_REORDERS, Kind.COPY)
    pytorch = of_kind(results, Kind.PYTORCH)
    cores = thread_counts(results)[-1]
    on_all_cores = [m for m in flattened(last) if m.threads == cores]
    generation = [m.figure("generation_seconds") for m in flattened(native)]
    page = TEMPLATE.read_text().format(
        run=on_all_cores[0].record,
        cores=cores,
        peak=median(m.record["peak_flops"] for m in on_all_cores) / 1e9,
        fast=ratio_table(last),
        first=ratio_table(of_kind(results, Kind.ONEDNN_WITH_REORDERS)),
        strict=ratio_table(last, Measurement.strict_speed),
        slow=slow_layers(convolutions, 0.85),
        narrow=variant_table(last, NARROW, Measurement.speed),
        strict_bf16=variant_table(last, ["strict_bf16"], Measurement.strict_speed),
        open_extents=variant_table(of_kind(results, Kind.STATIC), ["open_extents"], Measurement.speed),
        open_all=variant_table(of_kind(results, Kind.STATIC), ["open_all"], Measurement.strict_speed),
        pads=ratio_table(of_kind(results, Kind.COPY)),
        pytorch=ratio_table(pytorch),
        pytorch_version=flattened(pytorch)[0].record["peer"],
        pytorch_layers=len(next(iter(pytorch.values()))) // len(thread_counts(pytorch)),
        models=model_table(of_kind(results, Kind.WHOLE_MODELS)),
        schedules=variant_table(native, ("ascend", "table"), Measurement.strict_speed),
        search=search_figures(flattened(of_kind(results, Kind.SEARCHES))),
        median_seconds=median(generation),
        worst_seconds=max(generation),
        scratch_kib=max(m.figure("scratch_bytes") for m in flattened(native)) / 1024,
        library_kib=library_bytes / 1024,
        onednn_kib=on_all_cores[0].record["onednn_bytes"] / 1024,
        first_ms=1e3 * median(m.figure("first_call_seconds") for m in on_all_cores),
        peer_first_ms=1e3 * median(m.record["peer_first_call_seconds"] for m in on_all_cores),
        layers="\n\n".join(layer_section(*item, thread_headers(native)) for item in native.items()),
    )
    speeds = {
        full_title(suite): [m.speed() for m in all_ if m.threads == 1] for suite, all_ in convolutions.items()
    }
    (folder / "performance.md").write_text(page)
    (folder / "performance.svg").write_text(
        strip_chart(speeds, "speed against oneDNN on one thread: each layer, and the mean")
    )
