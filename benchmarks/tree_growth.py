"""How the time and memory of the tree models grow with the rows, over HTTP with 5 folds, and use idle cores."""

from functools import partial

from joblib import cpu_count

from benchmarks.harness import medians, memory_of, print_table, seconds, service, store, watched
from benchmarks.real_tables import load
from benchmarks.workloads import amounts

N_ROWS, N_COLUMNS = 500_000, 50
MODELS = {
    "decision_tree": {},
    "random_forest": {"n_estimators": 2, "max_features": "sqrt"},
    "extra_trees": {"n_estimators": 2, "max_features": "sqrt"},
    "gradient_boosting": {"max_iter": 10},
}
HEADER = [f"{N_ROWS:,} x {N_COLUMNS}", "Time over a tenth of the rows (14x at most)", "Memory (4x at most)"]


def rows(server):
    """Memory is the peak of all processes, less that of an idle service, over the table's size."""
    idle = memory_of(server)
    small, large = (store(server, amounts(n_rows, N_COLUMNS)()) for n_rows in (N_ROWS // 10, N_ROWS))
    for kind, params in MODELS.items():
        evaluate = partial(server.client.evaluate, target="y", models=[{"type": kind, "params": params}])
        [small_time] = medians(partial(evaluate, data=small), rounds=3, budget=0)
        peak = max(watched(partial(evaluate, data=large), partial(memory_of, server), every=0.25)) - idle
        # Reading the memory takes a share of the cores, so the time is taken from another run.
        large_time = seconds(partial(evaluate, data=large))
        yield (
            f"`{kind}`",
            f"{large_time / small_time:.1f}x ({large_time:.1f} s)",
            f"{peak / (N_ROWS * (N_COLUMNS + 1) * 8):.2f}x",
        )


def lone_forest():
    """One fit, so that any gain from more workers is that of their idle cores."""
    request = {"target": "y", "models": [{"type": "random_forest"}], "cv": {"strategy": "holdout"}}
    for workers in (1, cpu_count()):
        with service(workers=workers) as server:
            evaluate = partial(server.client.evaluate, data=store(server, load("diamonds")), **request)
            yield workers, f"{medians(evaluate, budget=0)[0] * 1000:,.0f}"


if __name__ == "__main__":
    with service() as running:
        print_table(HEADER, rows(running))
    print_table(["Workers", "A forest on one holdout of diamonds, ms"], lone_forest())
