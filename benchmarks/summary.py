"""The figures as Markdown, each held against its goal, and as a plot."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import mean

from benchmarks.fleets import Raw
from benchmarks.reviews import SIZES
from benchmarks.slowest import TIMEOUT_SECONDS

Goal = tuple[str, str, str, bool]


def tables(figures: Raw) -> str:
    goals = [(*words, "met" if met else "**missed**") for *words, met in _goals(figures)]
    parts = [_table(("What", "Measured", "Goal", ""), goals)] if goals else []
    if ms := figures.get("reviews"):
        rows = [
            (
                f"{size:,}",
                *(f"{ms[key]:.2f}" for key in ("floor", f"daemonguard {size}", f"opa {size}")),
            )
            for size in SIZES
        ]
        rows.append(("5,000, OPA's default store", "", "", f"{ms['opa 5000, default store']:.2f}"))
        parts.append(_table(("Nodes", "Floor, ms", "daemonguard, ms", "OPA, ms"), rows))
    if churn := figures.get("churn"):
        counts = ("changes a second", "relists", "reviews")
        rows = [(key, f"{churn[key]:,.0f}") for key in counts]
        rows += [(f"{key}, ms", f"{churn[key]:.1f}") for key in ("median", "p99", "floor p99")]
        rows.append(("slowest, ms", f"{churn['worst']:.0f}"))
        rows.append(("floor's slowest, ms", f"{churn['floor worst']:.0f}"))
        parts.append(_table(("Under churn", ""), rows))
    if clients := figures.get("clients"):
        rows = [
            (name, f"{figure['per second']:,.0f}", f"{figure['p99']:,.0f}", str(figure["errors"]))
            for name, figure in clients.items()
        ]
        parts.append(_table(("100 clients", "Reviews a second", "p99, ms", "Errors"), rows))
    for key, heading in (("apply", ("kubectl apply", "ms")), ("memory", ("Memory", "MB"))):
        if section := figures.get("live", {}).get(key):
            parts.append(_table(heading, [(name, f"{n:,.0f}") for name, n in section.items()]))
    if growth := figures.get("files"):
        heading = ("What", "Case", "Processor time, ms", "Times the first", "Peak memory, MB")
        parts.append(_table(heading, list(_growth_rows(growth))))
    return "\n\n".join(parts)


def _growth_rows(growth: Raw) -> Iterator[Sequence[str]]:
    for what, cases in growth.items():
        first = next(iter(cases.values()))["ms"]
        for case, figure in cases.items():
            memory = f"{figure['megabytes']:.0f}" if "megabytes" in figure else ""
            yield what, case, f"{figure['ms']:,.1f}", f"{figure['ms'] / first:.2f}", memory


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    lines = [heading, ["---"] * len(heading), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _at_most(what: str, ms: float, base: float, base_name: str, times: float) -> Goal:
    measured = f"{ms:.4g} ms, {ms / base:.2f} times {base_name} ({base:.4g} ms)"
    return what, measured, f"at most {times} times", ms / base <= times


def _review_goals(ms: Raw) -> Iterator[Goal]:
    ours = ms["daemonguard 5000"]
    yield _at_most("Median review, 5,000 nodes", ours, ms["floor"], "the floor", 2)
    lead = ms["opa 5000"] / ours
    measured = f"{lead:.0f} times faster than {ms['opa 5000']:.4g} ms"
    yield "The same, against OPA", measured, "at least 43 times", lead >= 43
    if other := ms.get("other checkout 5000"):
        yield _at_most("The same, against another version", ours, other, "its median", 1.25)
    yield _at_most("50,000 nodes", ms["daemonguard 50000"], ours, "that of 5,000", 2)
    yield _at_most("Strict policy, 100 DaemonSets", ms["strict 5000"], ms["floor"], "the floor", 4)


def _goals(figures: Raw) -> Iterator[Goal]:
    if ms := figures.get("reviews"):
        yield from _review_goals(ms)
    for policy, worst in figures.get("slowest", {}).items():
        what = f"The slowest review: {policy}; {worst['template']}"
        yield _at_most(what, worst["seconds"] * 1000, TIMEOUT_SECONDS * 1000, "the timeout", 0.6)
    if "live" in figures:
        yield from _live_goals(figures["live"])
    if "churn" in figures:
        yield from _churn_goals(figures["churn"])
    if "commands" in figures:
        yield from _command_goals(figures["commands"])
    if clients := figures.get("clients"):
        errors = clients["daemonguard"]["errors"]
        yield "100 clients at once", f"{errors} errors", "no error", not errors


def _within_reach(what: str, run: Raw) -> Goal:
    measured = f"{run['seconds']:.1f} s, {run['megabytes']:.0f} MB"
    return what, measured, "under 30 s and 1 GB", run["seconds"] < 30 and run["megabytes"] < 1000


def _command_goals(commands: Raw) -> Iterator[Goal]:
    check, explain = commands["check"], commands["explain"]
    yield _at_most("Offline `check`, 25 nodes", check["check"], check["imports"], "the imports", 2)
    yield _within_reach("`explain`, 5,000 nodes and 150,000 pods", explain)
    if audit := commands.get("audit"):
        yield _within_reach("`audit` with `running`, 5,000 nodes and 150,000 pods", audit)
        if other := audit.get("seconds of another version"):
            what = "The same, against another version"
            yield _at_most(what, audit["seconds"] * 1000, other * 1000, "its time", 1.25)
    if pools := commands.get("audit of pools"):
        yield (
            "`audit`, 100 DaemonSets that each select an instance type, on 1,000 pools",
            f"{pools['seconds']:.1f} s, {pools['megabytes']:.0f} MB",
            "under 200 MB",
            pools["megabytes"] < 200,
        )


def _churn_goals(churn: Raw) -> Iterator[Goal]:
    what = "The slowest review while nodes join and leave"
    yield _at_most(what, churn["worst"], TIMEOUT_SECONDS * 1000, "the timeout", 0.1)
    samples = churn["megabytes"]
    yield "Memory under churn", f"{max(samples):.0f} MB at most", "under 150 MB", max(samples) < 150
    fifth = len(samples) // 5
    early, late = mean(samples[fifth : 2 * fifth]), mean(samples[-fifth:])
    measured = f"{early:.1f} MB in the second fifth, {late:.1f} MB in the last"
    yield (
        f"Memory over {len(samples) / 60:.0f} minutes",
        measured,
        "flat, within 3%",
        late < early * 1.03,
    )


def _live_goals(live: Raw) -> Iterator[Goal]:
    start, ours = live["start"], live["memory"]["daemonguard"]
    opa = min(live["memory"]["opa"], live["memory"]["opa, default store"])
    yield "Memory, 5,000 live nodes", f"{ours:.0f} MB", "under OPA's", ours < opa
    ready = start["launch to ready"] - start["imports"]
    yield _at_most(
        "Ready, imports aside", ready, start["kubectl get --raw"], "`kubectl get --raw`", 3
    )


def plot(figures: Raw, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 3.6), dpi=110, layout="constrained")
    latency, memory = figure.subplots(1, 2)
    ms = figures["reviews"]
    latency.loglog(
        SIZES, [ms[f"opa {size}"] for size in SIZES], "s-", color="C1", label="OPA, tuned"
    )
    latency.loglog(
        SIZES, [ms[f"daemonguard {size}"] for size in SIZES], "o-", color="C0", label="daemonguard"
    )
    latency.axhline(ms["floor"], color="grey", linestyle=":", label="empty Flask endpoint")
    latency.set(title="Median denied review", xlabel="nodes", ylabel="milliseconds")
    latency.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
    latency.yaxis.set_major_formatter("{x:g}")
    latency.legend(frameon=False)
    samples = figures["churn"]["megabytes"]
    memory.plot([second / 60 for second in range(len(samples))], samples)
    memory.set(
        title="Memory, 5,000 nodes under churn", xlabel="minutes", ylabel="MB", ylim=(0, 150)
    )
    for axes in (latency, memory):
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Software": None})
