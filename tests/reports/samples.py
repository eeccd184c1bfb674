"""Requests that are awkward to draw, and a way to read what an SVG says."""

from xml.etree import ElementTree

import numpy as np

MARKUP = "<img src=x onerror=alert(1)>"
LABELS = ["$5 or $\\frac{", "<b>&amp;</b>", "猫と犬", "a\x1b[31m\x00\u202eb", "long " * 60 + "end", "_hidden"]


def texts(svg):
    """Parsing also shows that it is well-formed XML."""
    return [each.text for each in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def labelled(labels, target="y", per_label=10):
    noise = np.random.default_rng(0).normal(0, 0.4, (per_label, len(labels)))
    rows = [
        {"x": at + shifts[at], target: label} for shifts in noise.tolist() for at, label in enumerate(labels)
    ]
    return {"data": {"rows": rows}, "target": target}


def with_failures():
    """Fold 0 tests every `yes`, so `partly` has one class to learn from. `never` divides by a zero variance."""
    rows = [{"x": at % 7, "same": 1, "y": "yes" if at < 4 else "no"} for at in range(30)]
    models = [
        {"type": "knn", "name": "whole"},
        {"type": "svm", "name": "partly"},
        {"type": "naive_bayes", "name": "never", "params": {"var_smoothing": 0}},
    ]
    cv = {"strategy": "kfold", "n_splits": 3, "shuffle": False}
    return {"data": {"rows": rows}, "target": "y", "models": models, "cv": cv}
