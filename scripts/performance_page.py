"""Turns measurements into docs/performance.md."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any

import page_tables as tables
from chart import strip_chart
from page_tables import Rows, flattened, spread_table
from suites import NETWORKS, SUITES, Kind, Measurement, Suite

TEMPLATE = Path(__file__).with_suffix(".md")
LAYER_KINDS = {
    Kind.ONEDNN: "",
    Kind.ONEDNN_IN_BF16: ", bf16",
    Kind.ONEDNN_WITH_REORDERS: ", channels_first",
    Kind.COPY: "",
}

Results = dict[Suite, list[Measurement]]


def algorithm_of(measurement: Measurement) -> str:
    plan = measurement.record["schedules"]["cpu"]["plan"]
    tile = "x".join(map(str, plan["transform"].values())) if plan["algorithm"] == "winograd" else ""
    return f"{plan['algorithm']} {tile}".strip()


def peak_flops(results: Results, threads: int) -> float:
    """The best that any suite saw, since a reading is halved when two threads share a core."""
    every = (m for measurements in results.values() for m in measurements if m.threads == threads)
    return float(max(m.record.get("peak_flops", 0) for m in every))


def layer_rows(title: str, measurements: list[Measurement], results: Results) -> Iterator[list[str]]:
    peaks = {threads: peak_flops(results, threads) for threads in tables.thread_counts(measurements)}
    for m in measurements:
        share = m.record["flops"] / m.figure("seconds") / peaks[m.threads]
        figures = [f"{1e3 * m.figure('seconds'):.3g}", f"{m.speed():.2f}", f"{share:.2f}" if share else ""]
        yield [
            title,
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
        header, *kept = csv.reader(file)
    rows = [header]
    for suite in (suite for suite in SUITES if suite.kind in LAYER_KINDS):
        title = suite.title + LAYER_KINDS[suite.kind]
        rows += (
            layer_rows(title, results[suite], results)
            if suite in results
            else (row for row in kept if row[0] == title)
        )
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def without_fallbacks(rows: Rows) -> Rows:
    return {title: [m for m in all_ if not m.peer_fell_back] for title, all_ in rows.items()}


def over_tuned(m: Measurement) -> float:
    """The planner's time as a multiple of the tuned plan's, which is 1 if tuning found no other."""
    return m.figure("seconds") / m.figure("seconds", "tuned") if m.has("tuned") else 1


def tuning_figures(layers: list[Measurement]) -> dict[str, Any]:
    worst = max(layers, key=over_tuned)
    return {
        "layers": len(layers),
        "budget": layers[0].record["budget"],
        "untuned": geometric_mean(map(over_tuned, layers)) - 1,
        "worst": over_tuned(worst) - 1,
        "worst_name": worst.record["name"],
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
        cpus = " and ".join(sorted({m.record["cpu"] for m in self._used}))
        rounds = sorted({m.record["rounds"] for m in self._used if "rounds" in m.record})
        turns = f", with {' or '.join(map(str, rounds))} turns each" if rounds else ""
        return f"{text.rstrip()}\n\nMeasured at {commits} on {cpus}{turns}.\n" if commits else text

    def _of(self, kind: Kind, *variants: str) -> Rows:
        wanted = [suite for suite in SUITES if suite.kind == kind]
        if not all(suite in self._results for suite in wanted):
            raise NotMeasuredError
        rows = {suite.title: self._results[suite] for suite in wanted}
        if not all(any(m.has(variant) for m in flattened(rows)) for variant in variants):
            raise NotMeasuredError
        self._used += flattened(rows)
        return rows

    @property
    def networks(self) -> dict[str, Any]:
        single = flattened(self._of(Kind.NETWORKS))
        return single[0].record | {
            "f32": spread_table(tables.by_group(single)),
            "each": tables.network_table(single),
            "shipping": tables.shipping_table(single),
            "dynamic": tables.variant_table(single, {"open_extents": "cpu"}),
        }

    @property
    def bf16_networks(self) -> dict[str, Any]:
        narrow = flattened(self._of(Kind.NETWORKS_IN_BF16))
        errors = [m.figure("error") / m.record["peers"]["OpenVINO"]["error"] for m in narrow]
        return {
            "peer": "bf16"
            if narrow[0].record["has_bf16"]
            else "f32, since this CPU has no bf16 instructions",
            "groups": spread_table(tables.by_group(narrow)),
            "mean_error": geometric_mean(errors),
            "worst_error": max(errors),
            "each": tables.network_table(narrow),
            "left_out": ", ".join(name for name in NETWORKS if name not in tables.by_name(narrow)) or "none",
        }

    @property
    def deployed(self) -> dict[str, Any]:
        rows = self._of(Kind.DEPLOYED)
        return flattened(rows)[0].record | {
            "means": spread_table(rows),
            "each": tables.deployed_table(flattened(rows)),
        }

    @property
    def int8(self) -> dict[str, Any]:
        measurements = flattened(self._of(Kind.INT8))
        return measurements[0].record | {
            "groups": spread_table(tables.by_group(measurements)),
            "each": tables.int8_table(measurements),
        }

    @property
    def bands(self) -> dict[str, Any]:
        rows = self._of(Kind.BANDS)
        wavenet, piper = rows["streams"]
        return {
            "each": tables.band_table(rows["bands"]),
            "runtime_mib": tables.by_name(rows["bands"])["unet"][0].figure("runtime_bytes") / 2**20,
            "wavenet": wavenet.speed(),
            "first_sound": 1 / piper.speed(),
        }

    @property
    def web(self) -> dict[str, Any]:
        measurements = flattened(self._of(Kind.WEB))
        return measurements[0].record | {
            "groups": spread_table(tables.by_group(measurements)),
            "gains": tables.gain_table(measurements),
        }

    @property
    def simulation(self) -> str:
        return tables.simulation_table(flattened(self._of(Kind.SIMULATED)))

    @property
    def layers(self) -> dict[str, Any]:
        every = self._of(Kind.ONEDNN, "strict")
        rows = without_fallbacks(every)
        on_all_cores = [m for m in flattened(rows) if m.threads == flattened(rows)[-1].threads]
        run = on_all_cores[0].record
        return run | {
            "peak": peak_flops(self._results, on_all_cores[0].threads) / 1e9,
            "fast": spread_table(rows),
            "strict": spread_table({"all, with `math=strict`": flattened(rows)}, lambda m: m.speed("strict")),
            "fallbacks": sum(m.peer_fell_back for m in flattened(every) if m.threads == 1),
            "slow": tables.slow_cases(rows, 0.9),
            "median_seconds": median(m.figure("generation_seconds") for m in on_all_cores),
            "scratch_kib": max(m.figure("scratch_bytes") for m in on_all_cores) / 1024,
            "library_kib": self._library_bytes(run["problem"]) / 1024,
            "onednn_kib": run["onednn_bytes"] / 1024,
        }

    @property
    def guard(self) -> str:
        rows = self._of(Kind.ONEDNN, "rejected", "strict")
        return tables.variant_table(flattened(rows), {"rejected": "strict"})

    @property
    def bf16(self) -> str:
        rows = without_fallbacks(self._of(Kind.ONEDNN_IN_BF16))
        return f"{spread_table(rows)}\n{tables.slow_cases(rows, 0.9)}\n"

    @property
    def channels_first(self) -> str:
        return spread_table(without_fallbacks(self._of(Kind.ONEDNN_WITH_REORDERS)))

    @property
    def pads(self) -> str:
        rows = self._of(Kind.COPY)
        return f"{spread_table(rows)}\n{tables.slow_cases(rows, 0.7)}\n"

    @property
    def variants(self) -> str:
        baselines = {"f16": "cpu", "open_extents": "cpu"} | dict.fromkeys(
            ("open_all", "plain", "ascend", "table"), "strict"
        )
        return tables.variant_table(flattened(self._of(Kind.OWN, *baselines, "strict")), baselines)

    @property
    def pytorch(self) -> str:
        return spread_table(self._of(Kind.PYTORCH))

    @property
    def models(self) -> dict[str, str]:
        measurements = flattened(self._of(Kind.WHOLE_MODELS, "frozen"))
        return {
            "version": measurements[0].record["peer"],
            "each": tables.model_table(measurements),
            "plain": spread_table(
                {"all models": measurements}, lambda m: m.figure("plain_seconds") / m.figure("seconds")
            ),
            "frozen": tables.variant_table(measurements, {"frozen": "library"}),
        }

    @property
    def overhead(self) -> dict[str, float]:
        """In microseconds."""
        (tiny,) = flattened(self._of(Kind.OVERHEAD))
        ours, empty, reading = (
            1e6 * tiny.figure(key) for key in ("seconds", "empty_seconds", "reading_seconds")
        )
        return {
            "ours": ours,
            "empty": empty,
            "reading": reading,
            "rest": ours - empty - reading,
            "eager": 1e6 * tiny.record["peer_seconds"],
        }

    @property
    def search(self) -> dict[str, Any]:
        searches = flattened(self._of(Kind.SEARCHES))
        finished = [m for m in searches if m.record["finished"]]
        return tuning_figures(searches) | {
            "speed": geometric_mean(m.speed() for m in finished),
            "finished": len(finished),
            "adams": sum(m.has("adams2019") for m in searches),
        }

    @property
    def planner(self) -> dict[str, Any]:
        return tuning_figures(flattened(self._of(Kind.TUNED)))

    def chart(self) -> str:
        networks = tables.by_group(self._of(Kind.NETWORKS)["networks"])
        rows = {f"{group} (networks)": all_ for group, all_ in networks.items()} | dict(
            without_fallbacks(self._of(Kind.ONEDNN))
        )
        speeds = {title: [m.speed() for m in all_ if m.threads == 1] for title, all_ in rows.items()}
        return strip_chart(speeds, "speed against the peer on one thread: each case, and the mean")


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

    write_layers(results, folder / "performance.csv")
    with suppress(NotMeasuredError):
        (folder / "performance.svg").write_text(figures.chart())
