"""Text and a raced search over HTTP, beside the scikit-learn code that does the same."""

import argparse

import numpy as np
import pandas as pd
from scipy.stats import loguniform, randint
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import RandomizedSearchCV, StratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline

from benchmarks.bench_evaluations import best_times, start_peers, times
from benchmarks.harness import memory_of, print_table, seconds, service, store, watched
from benchmarks.real_tables import load

HEADER = ["Work", "Foldwise, s", "Peer, s", "Ratio", "Floor", "Foldwise's AUC", "Peer's AUC"]
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
N_CANDIDATES = 40
SPACE = {
    "learning_rate": {"low": 0.01, "high": 0.5, "log": True},
    "l2_regularization": {"low": 0.01, "high": 100, "log": True},
    "max_leaf_nodes": {"low": 4, "high": 64},
    "min_samples_leaf": {"low": 5, "high": 100},
}


def messages(n_rows, n_words=50_000, seed=0):
    """Messages of about 20 words under Zipf's law. A tenth of the words lean to one of the two classes."""
    random = np.random.default_rng(seed)
    letters = random.choice(list("abcdefghijklmnopqrstuvwxyz"), (n_words, 9))
    words = np.array(
        ["".join(each[:size]) for each, size in zip(letters, random.integers(2, 10, n_words), strict=True)]
    )
    lean = random.normal(size=n_words) * (random.random(n_words) < 0.1)
    y, texts = random.random(n_rows) < 0.3, np.empty(n_rows, object)
    for label in (False, True):
        chances = np.exp(lean * (label - 0.5) * 2) / np.arange(10, n_words + 10)
        sizes = random.poisson(19, np.count_nonzero(y == label)) + 1
        drawn = random.choice(words, sizes.sum(), p=chances / chances.sum())
        texts[y == label] = [
            " ".join(each).capitalize() + "." for each in np.split(drawn, np.cumsum(sizes)[:-1])
        ]
    return pd.DataFrame({"text": texts, "y": y.astype(int)})


class Pair:
    """One evaluation as a request and as `cross_validate`, each of which notes its fold scores."""

    def __init__(self, server, table, model, estimator, x):
        self._client, self._peer, self.scores = server.client, (estimator, x, table["y"]), {}
        self._body = {"data": store(server, table), "target": "y", "models": [model], "metrics": ["roc_auc"]}
        self._body |= {"features": list(table.columns.drop("y")), "cv": {"strategy": "stratified_kfold"}}

    def ours(self):
        answer = self._client.post("/v1/evaluations", json=self._body, timeout=None).raise_for_status().json()
        self.scores["ours"] = np.array(answer["result"]["models"][0]["metrics"]["roc_auc"]["scores"])

    def theirs(self, n_jobs=-1):
        self.scores["theirs"] = cross_validate(*self._peer, cv=FOLDS, scoring="roc_auc", n_jobs=n_jobs)[
            "test_score"
        ]

    def row(self, name, floor, ours, theirs):
        scores = (
            f"{each.mean():.4f} ± {each.std(ddof=1) / len(each) ** 0.5:.4f}"
            for each in map(self.scores.get, ("ours", "theirs"))
        )
        ratio = times(theirs / ours) + " (miss)" * (theirs / ours < floor)
        return name, f"{ours:.2f}", f"{theirs:.2f}", ratio, f"{floor}x", *scores


def text_pair(server, table):
    peer = make_pipeline(TfidfVectorizer(), LogisticRegression())
    return Pair(server, table, {"type": "logistic_regression"}, peer, table["text"])


def text(server):
    pair = text_pair(server, messages(20_000))
    pair.ours(), pair.theirs()
    measured = best_times(pair.ours, pair.theirs, lambda: pair.theirs(1))
    print_table(HEADER, [pair.row("TF-IDF and logistic regression, 20,000 messages", 3, *measured)])


def text_memory():
    def row(n_rows):
        table = messages(n_rows)
        with service() as server:
            pair, idle = text_pair(server, table), memory_of(server)
            peak = max(watched(pair.ours, lambda: memory_of(server)))
        counts = TfidfVectorizer().fit_transform(table["text"])
        return (
            f"{n_rows:,}",
            f"{counts.shape[1]:,}",
            f"{(peak - idle) / 1e6:,.0f}",
            f"{8e-6 * np.prod(counts.shape):,.0f}",
        )

    print_table(
        ["Messages", "Vocabulary", "Added memory, MB", "A dense matrix, MB"], map(row, (20_000, 80_000))
    )


def racing(server, name="credit_data"):
    table = load(name)
    table = table.assign(
        **{each: table[each].astype("category").cat.codes for each in table.select_dtypes(exclude="number")}
    )
    drawn = {
        key: loguniform(span["low"], span["high"])
        if span.get("log")
        else randint(span["low"], span["high"] + 1)
        for key, span in SPACE.items()
    }
    booster = HistGradientBoostingClassifier(random_state=0)
    search = RandomizedSearchCV(
        booster, drawn, n_iter=N_CANDIDATES, scoring="roc_auc", cv=FOLDS, random_state=0
    )
    model = {"type": "gradient_boosting", "tune": {"space": SPACE, "n_iter": N_CANDIDATES, "racing": True}}
    pair = Pair(server, table, model, search, table.drop(columns="y").to_numpy(float))
    measured = seconds(pair.ours), seconds(pair.theirs)
    print_table(
        HEADER, [pair.row(f"A raced search of {N_CANDIDATES} boosting candidates, {name}", 10, *measured)]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="?", choices=["text", "memory", "racing"])
    only = parser.parse_args().only
    start_peers()
    with service() as server:
        for benchmark in (text, racing):
            if only in (None, benchmark.__name__):
                benchmark(server)
    if only in (None, "memory"):
        text_memory()


if __name__ == "__main__":
    main()
