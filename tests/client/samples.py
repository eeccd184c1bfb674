"""Frames for the client's tests, and a look at what a service holds."""

import numpy as np
import pandas as pd

# It takes minutes, so it is still running whenever a test interrupts it.
ENDLESS = {"models": ["mlp"], "cv": {"n_repeats": 2000}}


def customers(n_rows=120, seed=0):
    random = np.random.default_rng(seed)
    age, spend = random.normal(size=(2, n_rows))
    amount = 2 * age - spend + random.normal(size=n_rows)
    frame = pd.DataFrame({"age": age, "spend": spend, "churn": np.where(amount > 0.5, "yes", "no")})
    return frame.assign(amount=amount).set_axis(random.permutation(n_rows) + 1000)


def churn(n_rows=120, seed=0):
    return customers(n_rows, seed).drop(columns="amount")


def amounts(n_rows=120, seed=0):
    return customers(n_rows, seed).drop(columns="churn")


def stored(http, kind):
    return [each["id"] for each in http.get(f"/v1/{kind}").json()["items"]]
