"""The documented preprocessing, written as a scikit-learn user would write it."""

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

DATE_PARTS = ["year", "month", "day", "weekday", "hour"]
NUMERIC = ["size", *(f"joined_{part}" for part in DATE_PARTS), "spend", "active"]


def expanded(table):
    """The features of `samples.mixed_table`, with the date in parts."""
    joined = pd.to_datetime(table["joined"]).dt
    parts = {f"joined_{part}": getattr(joined, part.replace("weekday", "day_of_week")) for part in DATE_PARTS}
    return table.assign(**parts).astype(dict.fromkeys(NUMERIC, float))[[*NUMERIC, "plan"]]


def onehot():
    return OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=64, sparse_output=False)


def ordinal():
    return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)


def pipeline(*last, numeric=None, encoder=None):
    numeric = numeric or [SimpleImputer(strategy="median"), StandardScaler()]
    text = make_pipeline(SimpleImputer(strategy="constant", fill_value=""), encoder or onehot())
    return make_pipeline(make_column_transformer((make_pipeline(*numeric), NUMERIC), (text, ["plan"])), *last)


def unscaled_pipeline(estimator, encoder=None):
    return pipeline(estimator, numeric=[SimpleImputer(strategy="median")], encoder=encoder or ordinal())


def booster_pipeline(estimator, encoder=None):
    return pipeline(estimator, numeric=["passthrough"], encoder=encoder or ordinal())
