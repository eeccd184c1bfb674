"""A cross-validation spec with every default settled."""

from dataclasses import dataclass
from typing import Any

from foldwise.engine.splits.layout import cannot_split
from foldwise.errors import InvalidRequestError
from foldwise.schemas.cv import DEFAULTS, Cv

TIME_STRATEGIES = ("time_series", "purged_kfold")


@dataclass(frozen=True)
class Scheme:
    strategy: str
    seed: int = 0
    n_splits: int = 1
    n_repeats: int = 1
    shuffle: bool = False
    test_size: float | None = None
    n_bins: int | None = None
    gap: int = 0
    max_train_size: int | None = None
    gap_duration: str | None = None
    max_train_duration: str | None = None
    embargo: int = 0
    fold_column: str | None = None
    keep_duplicates_together: bool | None = None
    stable: bool | None = None

    @property
    def stratified(self) -> bool:
        return self.strategy.startswith("stratified")

    @property
    def timed(self) -> bool:
        return self.strategy in TIME_STRATEGIES

    def echo(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in DEFAULTS[self.strategy]}
        for name in ("n_bins", "keep_duplicates_together", "stable"):
            if not fields.get(name):
                fields.pop(name, None)
        return {"strategy": self.strategy, **fields, "seed": self.seed}


def resolve_scheme(cv: Cv, *, timed: bool, grouped: bool, classes: bool) -> Scheme:
    strategy: str = cv.strategy
    if strategy == "auto":
        strategy = "time_series" if timed else "stratified_kfold" if classes and not cv.stable else "kfold"
    if cv.stable and strategy in TIME_STRATEGIES:
        detail = (
            "With `time`, `auto` is `time_series`, whose folds move as the table grows. Leave `stable` out."
        )
        raise cannot_split(detail, "stable")
    if cv.keep_duplicates_together and strategy in TIME_STRATEGIES:
        detail = "With `time`, `auto` is `time_series`, which cannot keep copies together. Choose `kfold`."
        raise cannot_split(detail, "keep_duplicates_together")
    if grouped and strategy in TIME_STRATEGIES:
        raise InvalidRequestError(
            f"`{cv.strategy}` splits by time, so it cannot keep each `group` on one side. Drop `group` to "
            "predict later rows of known subjects, or choose `kfold` to predict new subjects.",
            pointer="/group",
        )
    if strategy == "time_series" and (cv.shuffle or (cv.n_repeats or 1) > 1):
        raise cannot_split(
            "With `time`, `auto` is `time_series`, which neither shuffles nor repeats. "
            "Leave out `shuffle` and `n_repeats`, or choose `kfold`.",
            "shuffle" if cv.shuffle else "n_repeats",
        )
    defaults: dict[str, Any] = DEFAULTS[strategy] | ({"shuffle": False} if timed and not cv.stable else {})
    fields: dict[str, Any] = {
        name: value if getattr(cv, name) is None else getattr(cv, name) for name, value in defaults.items()
    }
    if cv.test_size and cv.test_size >= 1:
        fields["test_size"] = int(cv.test_size)
    if strategy == "stratified_holdout" and not fields["shuffle"]:
        strategy = "holdout"  # The last rows are the test, whatever their classes.
    scheme = Scheme(strategy, cv.seed, **fields)
    if scheme.n_repeats > 1 and not scheme.shuffle and strategy != "bootstrap":
        raise cannot_split(
            "Without shuffling, every repeat has the same folds. Set `shuffle` to true, or `n_repeats` to 1.",
            "n_repeats",
        )
    return scheme
