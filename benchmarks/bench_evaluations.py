"""Whole evaluations over HTTP, beside `cross_validate` in process at the better of one core and all."""

import argparse
import warnings
from functools import partial
from importlib.util import find_spec
from statistics import geometric_mean

import numpy as np
import orjson
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate

from benchmarks.harness import medians, print_table, service, store
from benchmarks.workloads import LARGE_FOREST, LOGISTIC, PLAIN, SHAPES, TARGETS

HEADER = ["Work", "Foldwise, ms", "Peer, ms", "Ratio", "Floor", "Largest gap in a fold's score"]
GROUPS = {"targets": TARGETS, "plain": PLAIN, "shapes": SHAPES}


def measure(server, workload, estimator=None):
    """Our seconds, the peer's, and how far apart their fold scores are, relative to the largest."""
    table = workload.table()
    classes = table["y"].dtype.kind != "f"
    data, peer, seen = store(server, table), workload.peer(table, classes, estimator), {}
    body = orjson.dumps(workload.request(classes) | {"data": data})

    def ours():
        seen["ours"] = server.client.post("/v1/evaluations", content=body).raise_for_status().content

    def theirs(n_jobs):
        seen["theirs"] = np.abs(cross_validate(**peer, n_jobs=n_jobs)["test_score"])

    our_time, *their_times = medians(ours, lambda: theirs(1), lambda: theirs(-1), settle=0.1)
    server.client.delete(f"/v1/datasets/{data['dataset']}")
    [figures] = orjson.loads(seen["ours"])["result"]["models"][0]["metrics"].values()
    return our_time, min(their_times), np.abs(figures["scores"] - seen["theirs"]).max() / seen["theirs"].max()


def row(name, floor, ours, theirs, gap):
    ratio = theirs / ours
    shown = f"{ratio:.2f}x" if ratio < 2 else f"{ratio:.1f}x"
    return (
        name,
        f"{ours * 1000:,.1f}",
        f"{theirs * 1000:,.0f}",
        shown + " (miss)" * (ratio < floor),
        f"{floor}x",
        f"{gap:.0e}",
    )


def rows(server, workloads):
    ratios = []
    for workload in workloads:
        ours, theirs, gap = measure(server, workload)
        ratios.append(theirs / ours)
        yield row(workload.name, workload.floor, ours, theirs, gap)
    if workloads == TARGETS:
        yield "Geometric mean", "", "", f"{geometric_mean(ratios):.1f}x", "10x", ""


def against_intelex(server):
    if not find_spec("sklearnex"):
        print("\nInstall scikit-learn-intelex to time its forest too.")
        return
    from sklearnex.ensemble import RandomForestClassifier

    measured = measure(server, LARGE_FOREST, RandomForestClassifier)
    print_table(HEADER, [row("The large forest, against scikit-learn-intelex", 1.5, *measured)])


def against_the_optimum(server):
    """By default scikit-learn stops short of the logistic optimum, which the service must reach."""
    exact = partial(LogisticRegression, solver="newton-cg", tol=1e-10, max_iter=1000)
    wide = [each for each in SHAPES if each.kind == LOGISTIC and each.name.startswith("wide")]
    print_table(HEADER, (row(f"{each.name}, `tol=1e-10`", 1, *measure(server, each, exact)) for each in wide))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a group's name, or part of a workload's")
    only = parser.parse_args().only
    warnings.simplefilter("ignore")
    with service() as server:
        for group, workloads in GROUPS.items():
            if chosen := [each for each in workloads if only == group or only in each.name]:
                print_table(HEADER, rows(server, chosen))
        if only in ("", "optimum"):
            against_the_optimum(server)
        if only in ("", "intelex"):
            against_intelex(server)


if __name__ == "__main__":
    main()
