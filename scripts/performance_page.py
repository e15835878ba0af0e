"""Turns measurements into docs/performance.md."""

from collections.abc import Callable, Iterable, Sequence
from statistics import geometric_mean, median

from suites import Measurement, Suite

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


def page(results: Results) -> str:
    everything = [m for measurements in results.values() for m in measurements]
    first = everything[0].record
    convolutions = {suite: all_ for suite, all_ in results.items() if not suite.is_pad}
    slowest = min((m for all_ in convolutions.values() for m in all_), key=Measurement.speed)
    generation = [m.figure("generation_seconds") for m in everything]
    scratch_kib = max(m.figure("scratch_bytes") for m in everything) / 1024
    layers = "".join(
        f"\n<details><summary>{suite.title}</summary>\n\n{layer_table(measurements, thread_headers(results))}\n</details>\n"
        for suite, measurements in results.items()
    )
    return f"""\
# Performance

`python3 scripts/dev.py bench --write-page` wrote this page, on an {first["cpu"]} with {thread_counts(results)[-1]} cores.
Every ratio is a speed: above 1, Tilewright is the faster. A workload's figure is the geometric mean of its layers'.

## Method

- The layers are those of `benchmarks/workloads`. Each kernel is checked against the f64 reference before it is timed; a
  large one at an even sample of its elements, with all the others checked to be finite.
- Contestants take {first["rounds"]} turns each, in alternation. A turn lasts 20 ms or one call, and yields its fastest call; the
  figure is the median turn. On a shared machine, one layer's ratio can differ by a fifth from run to run.
- oneDNN {first["onednn"]} gets its preferred layouts and reordered weights. Tilewright gets `channels_last` and packed weights.
  Both run in f32.
- oneDNN has no `padding_mode`, so it pads those layers with zeros, and may skip the taps that meet them. Tilewright pads
  as the layer says, except in gradients, where both use zeros.
- A pad gradient's peer is `memcpy` of its result, on the same threads. The gradient itself is larger than that, by up to
  58% in these layers.

## Convolutions, against oneDNN

With `math=fast`, the default. The slowest layer, at either thread count, is `{slowest.record["name"]}` at {slowest.speed():.2f}x.

{ratio_table(convolutions)}
With `math=strict`:

{ratio_table(convolutions, Measurement.strict_speed)}
## Pad gradients, against a copy

{ratio_table({suite: all_ for suite, all_ in results.items() if suite.is_pad})}
## The Ascend schedules, against `cpu` with `math=strict`

{schedule_table(results)}
## Generation and scratch

Generating one of these kernels takes {median(generation):.1f} s (median) and at most {max(generation):.1f} s, with every core generating.
Linking a library adds a fraction of a second. None of them takes more than {scratch_kib:.0f} KiB of scratch on a thread.

## Each layer

With the default schedule and `math=fast`.
{layers}"""
