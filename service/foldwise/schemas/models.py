"""Models to evaluate: their type, parameters, preprocessing and tuning."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from foldwise.schemas import params as p
from foldwise.schemas.base import AtLeastTwo, Count, Input, Whole, between


class Preprocess(Input):
    """Steps fitted on each training fold alone. `select_k_best` and `pca` follow the others."""

    impute: Literal["auto", "median", "mean", "none"] = "auto"
    """`auto` leaves gaps to the three boosters, and else is `median`. A missing category is one of its own."""
    encode: Literal["auto", "onehot", "ordinal", "target"] = "auto"
    """`auto` is ordinal for tree models, else one-hot: at most 64 columns a feature, the rarest pooled."""
    scale: Literal["auto", "standard", "minmax", "none"] = "auto"
    """For numeric columns. `auto` is standard for linear models, `knn`, `svm` and `mlp`, else none."""
    polynomial_degree: Annotated[int, between(1, 20), Whole] = 1
    """Adds powers and products of the numeric columns."""
    select_k_best: Count | None = None
    """Keeps this many encoded columns, by F-test."""
    pca: Count | None = None
    """Keeps this many principal components."""


class Tune(Input):
    """A search inside each training set, decided by the primary metric."""

    grid: dict[str, Annotated[list[Any], Field(min_length=1, max_length=10_000)]] = Field(
        min_length=1, max_length=30, examples=[{"alpha": [0.1, 1, 10]}]
    )
    """Values to try, by parameter name or `preprocess.<field>`."""
    n_splits: AtLeastTwo = 5
    """The number of inner folds."""
    n_iter: Count | None = None
    """Try only this many candidates, drawn from the grid."""


class NamedModel(Input):
    name: str | None = Field(None, pattern=r"^[A-Za-z0-9_-]{1,64}$")
    """By default the type, numbered when repeated. It is unique, and never `baseline`."""


class FittedModel(NamedModel):
    preprocess: Preprocess = Preprocess()
    tune: Tune | None = None


class LogisticRegressionModel(FittedModel):
    """Logistic regression, for classes."""

    type: Literal["logistic_regression"]
    params: p.LogisticRegressionParams = p.LogisticRegressionParams()


class LinearRegressionModel(FittedModel):
    """Least squares, for numbers."""

    type: Literal["linear_regression"]
    params: p.LinearRegressionParams = p.LinearRegressionParams()


class RidgeModel(FittedModel):
    """Least squares with an L2 penalty, for numbers."""

    type: Literal["ridge"]
    params: p.RidgeParams = p.RidgeParams()


class LassoModel(FittedModel):
    """Least squares with an L1 penalty, for numbers."""

    type: Literal["lasso"]
    params: p.LassoParams = p.LassoParams()


class ElasticNetModel(FittedModel):
    """Least squares with L1 and L2 penalties, for numbers."""

    type: Literal["elastic_net"]
    params: p.ElasticNetParams = p.ElasticNetParams()


class NaiveBayesModel(FittedModel):
    """Gaussian naive Bayes, for classes."""

    type: Literal["naive_bayes"]
    params: p.NaiveBayesParams = p.NaiveBayesParams()


class LdaModel(FittedModel):
    """Linear discriminant analysis, for classes."""

    type: Literal["lda"]
    params: p.LdaParams = p.LdaParams()


class KnnModel(FittedModel):
    """Nearest neighbours."""

    type: Literal["knn"]
    params: p.KnnParams = p.KnnParams()


class SvmModel(FittedModel):
    """A support vector machine. It gives margins, not probabilities."""

    type: Literal["svm"]
    params: p.SvmParams = p.SvmParams()


class DecisionTreeModel(FittedModel):
    """One CART tree."""

    type: Literal["decision_tree"]
    params: p.DecisionTreeParams = p.DecisionTreeParams()


class RandomForestModel(FittedModel):
    """A random forest."""

    type: Literal["random_forest"]
    params: p.RandomForestParams = p.RandomForestParams()


class ExtraTreesModel(FittedModel):
    """Extremely randomised trees."""

    type: Literal["extra_trees"]
    params: p.ExtraTreesParams = p.ExtraTreesParams()


class GradientBoostingModel(FittedModel):
    """Histogram gradient boosting."""

    type: Literal["gradient_boosting"]
    params: p.GradientBoostingParams = p.GradientBoostingParams()


class MlpModel(FittedModel):
    """A multilayer perceptron."""

    type: Literal["mlp"]
    params: p.MlpParams = p.MlpParams()


class LightgbmModel(FittedModel):
    """LightGBM. It needs the `boosting` extra."""

    type: Literal["lightgbm"]
    params: p.LightgbmParams = p.LightgbmParams()


class XgboostModel(FittedModel):
    """XGBoost. It needs the `boosting` extra."""

    type: Literal["xgboost"]
    params: p.XgboostParams = p.XgboostParams()


class ExternalPredictions(Input):
    """The columns that hold one repeat's held-out predictions."""

    column: str | None = None
    """Predicted labels or numbers."""
    probabilities: dict[str, str] | None = None
    """For each class label, the column of its probability."""
    score: str | None = None
    """For two classes, a margin that is above 0 where the positive class is predicted."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if (self.column, self.probabilities, self.score) == (None, None, None):
            raise ValueError("Give `column`, `probabilities` or `score`.")
        if self.probabilities is not None and self.score is not None:
            raise ValueError("Give `probabilities` or `score`, not both.")
        return self


class ExternalModel(NamedModel):
    """Predictions made elsewhere on the same folds, sent as columns of the data."""

    type: Literal["external"]
    predictions: list[ExternalPredictions] = Field(min_length=1)
    """One entry per repeat."""


OwnModel = (
    LogisticRegressionModel
    | LinearRegressionModel
    | RidgeModel
    | LassoModel
    | ElasticNetModel
    | NaiveBayesModel
    | LdaModel
    | KnnModel
    | SvmModel
    | DecisionTreeModel
    | RandomForestModel
    | ExtraTreesModel
    | GradientBoostingModel
    | MlpModel
    | LightgbmModel
    | XgboostModel
)
Model = Annotated[OwnModel | ExternalModel, Field(discriminator="type")]
