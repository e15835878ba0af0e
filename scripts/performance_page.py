"""Turns measurements into docs/performance.md."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

from chart import strip_chart
from suites import HEADLINES, NARROW, SUITES, Kind, Measurement, Suite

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


def layer_rows(suite: Suite, measurements: list[Measurement]) -> Iterator[list[str]]:
    for m in measurements:
        share = (
            m.speed()
            if suite.kind == Kind.COPY
            else m.record["flops"] / m.figure("seconds") / m.record["peak_flops"]
        )
        figures = [f"{1e3 * m.figure('seconds'):.3g}", f"{m.speed():.2f}", f"{share:.2f}"]
        yield [
            full_title(suite),
            m.record["name"],
            algorithm_of(m),
            str(m.threads),
            *figures,
            m.record["peer"],
            m.record["commit"],
        ]


def write_layers(results: Results, path: Path) -> None:
    """Replaces the rows of the suites that were measured, and keeps the others'."""
    with path.open(newline="") as file:
        header, *rows = csv.reader(file)
    titles = set(map(full_title, results))
    fresh = [row for item in results.items() for row in layer_rows(*item)]
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(
            [header, *fresh, *(row for row in rows if row[0] not in titles)]
        )


def spread_table(results: Results, ratio: Callable[[Measurement], float]) -> str:
    """A few layers can lift a mean, so this gives the median and the worst beside it."""

    def spread(ratios: list[float]) -> str:
        return f"**{geometric_mean(ratios):.2f}x**, {median(ratios):.2f}x, {min(ratios):.2f}x"

    groups = {suite.title: measurements for suite, measurements in results.items()} | {
        "all": flattened(results)
    }
    counts = thread_counts(results)
    rows = (
        [title, *(spread([ratio(m) for m in measurements if m.threads == count]) for count in counts)]
        for title, measurements in groups.items()
    )
    return table(
        ["workload", *(f"{header}: mean, median, worst" for header in thread_headers(results))], rows
    )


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


class NotMeasuredError(Exception):
    """A section needs a suite, or a variant, that has not been run."""


class Figures:
    """What the template's fields stand for. The template calls it `f`."""

    def __init__(self, results: Results, library_bytes: Callable[[str], int]) -> None:
        self._results = results
        self._library_bytes = library_bytes
        self._used: list[Measurement] = []

    def section(self, template: str) -> str:
        """Raises NotMeasuredError unless all of its figures are at hand."""
        self._used = []
        text = template.format(f=self)
        commits = ", ".join(sorted({m.record["commit"] for m in self._used}))
        return f"{text.rstrip()}\n\nMeasured at {commits}.\n" if commits else text

    def _of(self, is_wanted: Callable[[Suite], bool], *variants: str) -> Results:
        wanted = list(filter(is_wanted, SUITES))
        if not all(suite in self._results for suite in wanted):
            raise NotMeasuredError
        results = {suite: self._results[suite] for suite in wanted}
        if not all(any(m.has(variant) for m in flattened(results)) for variant in variants):
            raise NotMeasuredError
        self._used += flattened(results)
        return results

    def _headlines(self, *variants: str) -> Results:
        return self._of(lambda suite: suite.name in HEADLINES, *variants)

    def _of_kind(self, *kinds: Kind, having: Sequence[str] = ()) -> Results:
        return self._of(lambda suite: suite.kind in kinds, *having)

    @property
    def headlines(self) -> dict[str, Any]:
        results = self._headlines("strict")
        on_all_cores = [m for m in flattened(results) if m.threads == thread_counts(results)[-1]]
        generation = [m.figure("generation_seconds") for m in on_all_cores]
        run = on_all_cores[0].record
        return run | {
            "peak": median(m.record["peak_flops"] for m in on_all_cores) / 1e9,
            "fast": spread_table(results, Measurement.speed),
            "strict": spread_table(results, Measurement.strict_speed),
            "slow": slow_layers(results, 0.85),
            "median_seconds": median(generation),
            "worst_seconds": max(generation),
            "scratch_kib": max(m.figure("scratch_bytes") for m in on_all_cores) / 1024,
            "onednn_kib": run["onednn_bytes"] / 1024,
            "first_ms": 1e3 * median(m.figure("first_call_seconds") for m in on_all_cores),
            "peer_first_ms": 1e3 * median(m.record["peer_first_call_seconds"] for m in on_all_cores),
        }

    @property
    def library_kib(self) -> float:
        return self._library_bytes(self.headlines["problem"]) / 1024

    @property
    def guard(self) -> dict[str, str]:
        results = self._headlines("release", "rejected", "strict")
        transformed = {suite: [m for m in all_ if m.has("rejected")] for suite, all_ in results.items()}
        return {
            "release": spread_table(results, lambda m: m.speed() / m.speed("release")),
            "rejected": spread_table(transformed, lambda m: m.speed("rejected") / m.strict_speed()),
        }

    @property
    def others(self) -> dict[str, str]:
        last = self._of(lambda suite: suite.kind == Kind.ONEDNN and suite.name not in HEADLINES, "strict")
        first = self._of_kind(Kind.ONEDNN_WITH_REORDERS)
        return {
            "fast": ratio_table(last),
            "strict": ratio_table(last, Measurement.strict_speed),
            "first": ratio_table(first),
            "slow": slow_layers(last | first, 0.85),
        }

    @property
    def narrow(self) -> dict[str, str]:
        results = self._headlines(*NARROW, "strict", "strict_bf16")
        return {
            "fast": variant_table(results, NARROW, Measurement.speed),
            "strict": variant_table(results, ["strict_bf16"], Measurement.strict_speed),
        }

    @property
    def pads(self) -> str:
        return ratio_table(self._of_kind(Kind.COPY))

    @property
    def dynamic(self) -> dict[str, str]:
        results = self._of_kind(Kind.STATIC, having=("open_extents", "open_all", "strict"))
        return {
            "extents": variant_table(results, ["open_extents"], Measurement.speed),
            "all": variant_table(results, ["open_all"], Measurement.strict_speed),
        }

    @property
    def pytorch(self) -> dict[str, Any]:
        results = self._of_kind(Kind.PYTORCH)
        return {
            "table": ratio_table(results),
            "version": flattened(results)[0].record["peer"],
            "layers": len(next(iter(results.values()))) // len(thread_counts(results)),
        }

    @property
    def models(self) -> str:
        return model_table(self._of_kind(Kind.WHOLE_MODELS))

    @property
    def search(self) -> dict[str, float]:
        return search_figures(flattened(self._of_kind(Kind.SEARCHES)))

    @property
    def schedules(self) -> str:
        results = self._of_kind(Kind.ONEDNN, Kind.COPY, having=("ascend", "table", "strict"))
        return variant_table(results, ("ascend", "table"), Measurement.strict_speed)


def sections_of(page: str) -> dict[str, str]:
    """By their first lines."""
    return {text.partition("\n")[0]: text for text in re.split(r"\n(?=## )", page)}


def write(results: Results, library_bytes: Callable[[str], int], folder: Path) -> None:
    """The whole benchmark takes over an hour, so a section whose suites were not run stays as it is."""
    figures = Figures(results, library_bytes)
    before = sections_of((folder / "performance.md").read_text())
    sections = []
    for title, template in sections_of(TEMPLATE.read_text()).items():
        try:
            sections.append(figures.section(template))
        except NotMeasuredError:
            sections.append(before.get(title, f"{title}\n\nThis has not been measured.\n"))
    (folder / "performance.md").write_text("\n".join(sections))

    write_layers(
        of_kind(results, Kind.ONEDNN, Kind.ONEDNN_WITH_REORDERS, Kind.COPY), folder / "performance.csv"
    )
    speeds = {
        suite.title: [m.speed() for m in all_ if m.threads == 1]
        for suite, all_ in results.items()
        if suite.name in HEADLINES
    }
    if len(speeds) == len(HEADLINES):
        title = "speed against oneDNN on one thread: each layer, and the mean"
        (folder / "performance.svg").write_text(strip_chart(speeds, title))
