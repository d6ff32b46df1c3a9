"""A run's results as Markdown."""

from statistics import geometric_mean, median

from bench.peers.contest import PEERS
from bench.peers.models import RELEASED
from bench.peers.results import BASELINE, OURS, Results, Row, threads_text
from bench.reporting import Target, table, target_table

ENGINES = [OURS, *PEERS]


def times(ratio: float | None) -> str:
    return f"{ratio:.2f}x" if ratio else ""


def load_ms(row: Row) -> float:
    return median(turn.load_ms for turn in row.ours.turns if turn.load_ms is not None)


def time_table(rows: list[Row], peak_gflops: float | None) -> str:
    lines = []
    for row in rows:
        entries = [row.best(engine) for engine in ENGINES]
        fastest = min(entry.ms for entry in entries if entry)
        cells = [
            "" if not e else f"**{e.ms:.2f}**" if e.ms == fastest else f"{e.ms:.2f}"
            for e in entries
        ]
        gflops_a_core = 2e-6 * row.macs / row.ours.ms / row.threads
        share = f"{gflops_a_core / peak_gflops:.0%}" if peak_gflops else ""
        ratios = times(row.speed_over(BASELINE)), times(row.speed_over(*PEERS))
        lines.append([f"`{row.model}`", *cells, *ratios, share])
    return table(["model", *ENGINES, f"over {BASELINE}", "over the fastest", "of FMA peak"], lines)


def memory_table(rows: list[Row]) -> str:
    lines = []
    for row in rows:
        entries = [row.best(engine) for engine in ENGINES]
        cells = [f"{max(turn.memory_mb for turn in e.turns):.0f}" if e else "" for e in entries]
        lines.append([f"`{row.model}`", f"{row.macs / 1e6:.0f}", *cells, f"{load_ms(row):.0f}"])
    return table(["model", "MMACs", *ENGINES, f"{OURS}'s load, ms"], lines)


def speed_targets(threads: int, rows: list[Row]) -> list[Target]:
    """A row without the peer's time can't be shown to meet a target, so it fails it."""
    targets = []
    released = [row for row in rows if row.model in RELEASED]
    if ratios := [ratio for row in released if (ratio := row.speed_over(BASELINE))]:
        mean, least = geometric_mean(ratios), min(ratios)
        what = f"{len(ratios)} released models over {BASELINE}, {threads_text(threads)}"
        met = mean >= 1.3 and least >= 1 and len(ratios) == len(released)
        measured = f"{times(mean)}; least {times(least)}"
        targets.append(Target(what, "geometric mean 1.3x; none slower", measured, met))
    if ratios := [ratio for row in rows if (ratio := row.speed_over(*PEERS))]:
        mean = geometric_mean(ratios)
        what = f"{len(ratios)} models over the fastest peer of each, {threads_text(threads)}"
        met = mean >= 1 and len(ratios) == len(rows)
        targets.append(Target(what, "geometric mean 1.0x", times(mean), met))
    return targets


def all_targets(results: Results) -> list[Target]:
    groups = results.rows_by_threads().items()
    targets = [target for group in groups for target in speed_targets(*group)]
    if loads := [load_ms(row) for row in results.rows if row.model in RELEASED]:
        slowest = max(loads)
        what = "the slowest load of a released model"
        targets.append(Target(what, "under 50 ms", f"{slowest:.0f} ms", slowest < 50))
    return targets


def blank_cells(results: Results) -> list[str]:
    notes = [
        f"{entry.engine} on `{row.model}`: {entry.problem}"
        for row in results.rows
        for entry in row.entries
        if not row.best(entry.engine)
    ]
    return list(dict.fromkeys(notes))


def markdown(results: Results) -> str:
    peaks = ", ".join(f"{rate} GFLOP/s with {isa}" for isa, rate in results.peak_gflops.items())
    versions = ", ".join(f"{name} {version}" for name, version in results.versions.items())
    parts = [f"{results.hardware}.\nOne core's FMA peak: {peaks or 'unknown'}.\n{versions}."]
    groups = results.rows_by_threads()
    for threads, rows in groups.items():
        parts.append(f"### Milliseconds, fp32, {threads_text(threads)}")
        parts.append(time_table(rows, max(results.peak_gflops.values(), default=None)))
    parts.append(f"### Megabytes, {threads_text(min(groups))}")
    parts.append("What loading and running the model adds to a process's peak RSS.")
    parts.append(memory_table(groups[min(groups)]))
    parts += ["### Targets", target_table(all_targets(results))]
    if notes := results.notes + blank_cells(results):
        parts += ["### Left out", "\n".join(f"- {note}" for note in notes)]
    return "\n\n".join(parts)
