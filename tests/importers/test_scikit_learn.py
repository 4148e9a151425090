"""Workbooks against the fitted estimators themselves."""

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model, svm
from sklearn.base import clone
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor, make_column_selector
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)
from support import ENGINES, assert_proved, named, result_after, stored, sweep

import cellgrad
from cellgrad.errors import InputError
from cellgrad.importers.model import Field
from cellgrad.importers.scikit_learn import from_scikit_learn
from cellgrad.importers.scikit_learn_steps import PREDICTORS

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore::FutureWarning", "ignore:(Found unknown|Skipping features)"
)

RANDOM = np.random.default_rng(0)
NUMBERS = RANDOM.normal([1, -2, 0.5], [1, 2, 0.5], (60, 3))
AMOUNTS = np.exp(NUMBERS @ [0.3, -0.1, 0.5] + RANDOM.normal(0, 0.1, 60))
TARGETS = {
    "amount": AMOUNTS,
    "amounts": np.column_stack([AMOUNTS, NUMBERS[:, 0] ** 2]),
    "two classes": np.where(np.median(AMOUNTS) < AMOUNTS, "yes", "no"),
    "three classes": np.digitize(AMOUNTS, np.quantile(AMOUNTS, [0.3, 0.7])) * 10,
    "several labels": (np.array([1, -2, 0.5]) < NUMBERS).astype(int),
}
TABLE = pd.DataFrame(
    {
        "id": [f"row {number}" for number in range(60)],
        "age": np.where(np.arange(60) % 7 == 1, np.nan, 40 + 10 * NUMBERS[:, 0]),
        "income": 1000 * np.exp(NUMBERS[:, 2]),
        "town": pd.Series(["Leeds", "York", np.nan, "Hull", "York", "Leeds"] * 9 + ["York"] * 4 + ["Ely", "Bath"]),
        "size": ["small", "large", "medium"] * 20,
        "rooms": [1, 2, 3, 5] * 15,
        "floor": [0, 1.5, np.nan, 4] * 15,
        "member": [True, False, False, True, True] * 12,
    }
)


def columns(*parts, **options):
    return ColumnTransformer([(f"part {number}", *part) for number, part in enumerate(parts, 1)], **options)


def outputs_of(estimator, data):
    method = next(name for name in ("predict_proba", "decision_function", "predict") if hasattr(estimator, name))
    return getattr(estimator, method)(data).ravel()


def assert_sheet_follows(estimator, shown, typed, path, engine="ironcalc"):
    """It is written for one set of rows, and then the other is typed over them."""
    result = cellgrad.export(estimator, shown, output=path)
    assert stored(path, "outputs") == pytest.approx(outputs_of(estimator, shown), rel=1e-9, abs=1e-9)
    if result.answers is not None:
        assert list(map(str, result.answers)) == list(map(str, estimator.predict(shown)))
    cells = typed[result.summary()["features"]] if hasattr(typed, "columns") else pd.DataFrame(typed)
    entries = [
        None if pd.isna(cell) else str(cell) if isinstance(cell, bool) else cell for cell in cells.to_numpy(object).flat
    ]
    changes = dict(zip(named(path, "inputs"), entries, strict=True))
    expected = outputs_of(estimator, typed)
    assert result_after(path, changes, "outputs", engine) == pytest.approx(expected, rel=1e-9, abs=1e-9)


def plain_predictors():
    for name in PREDICTORS:
        if name.startswith("PassiveAggressive"):  # Deprecated, and read as their neighbours in the table are.
            continue
        kind = getattr(linear_model, name, None) or getattr(svm, name, None)
        if kind and hasattr(kind, "decision_function"):
            yield from ((kind(), target) for target in ("two classes", "three classes"))
        elif kind:
            yield kind(), "amounts" if name.startswith("MultiTask") else "amount"


ALONE = [
    *plain_predictors(),
    *(
        (estimator, target)
        for estimator in (
            linear_model.SGDClassifier(loss="log_loss", alpha=0.1, random_state=0),
            linear_model.SGDClassifier(loss="modified_huber", alpha=0.1, random_state=0),
            LinearDiscriminantAnalysis(),
            MLPClassifier((4, 3), max_iter=20, random_state=0),
        )
        for target in ("two classes", "three classes")
    ),
    (MLPClassifier((4,), activation="logistic", max_iter=20, random_state=0), "several labels"),
    (linear_model.RidgeClassifier(), "several labels"),
    (MLPRegressor(hidden_layer_sizes=(4,), activation="tanh", max_iter=20, random_state=0), "amounts"),
    (MLPRegressor(hidden_layer_sizes=(4,), activation="identity", max_iter=20, random_state=0), "amount"),
    (Ridge(fit_intercept=False), "amounts"),
    (linear_model.Lasso(alpha=0.01), "amount"),
    (linear_model.TweedieRegressor(power=1.5), "amount"),
    (linear_model.TweedieRegressor(power=0, link="log"), "amount"),
    (TransformedTargetRegressor(Ridge(), transformer=StandardScaler()), "amounts"),
    (TransformedTargetRegressor(make_pipeline(StandardScaler(), Ridge()), transformer=MinMaxScaler()), "amount"),
    (TransformedTargetRegressor(Ridge(), func=np.log1p, inverse_func=np.expm1), "amount"),
    (GridSearchCV(make_pipeline(StandardScaler(), Ridge()), {"ridge__alpha": [0.1, 100]}, cv=2), "amount"),
    (make_pipeline(StandardScaler(), GridSearchCV(LogisticRegression(), {"C": [1]}, cv=2)), "two classes"),
    (Pipeline([("nothing", "passthrough"), ("model", Ridge())]), "amount"),
    (make_pipeline(Ridge()), "amount"),
    *(
        (make_pipeline(step, Ridge()), "amount")
        for step in (
            *(StandardScaler(with_mean=False), StandardScaler(with_std=False), MinMaxScaler((-1, 2), clip=True)),
            *(MaxAbsScaler(), RobustScaler(), RobustScaler(with_centering=False), PCA(2), PCA(2, whiten=True)),
            *(Normalizer(), Normalizer("l1"), Normalizer("max"), FunctionTransformer(np.tanh), SimpleImputer()),
            *(PolynomialFeatures(3), PolynomialFeatures(interaction_only=True, include_bias=False)),
            columns((StandardScaler(), [2]), ("drop", [1]), (PCA(1), []), remainder="passthrough"),
            columns((MinMaxScaler(), slice(1, None)), ("passthrough", [True, True, False])),
        )
    ),
]


@sweep(("estimator", "target"), ALONE, ids=lambda part: " ".join(str(part).split())[-50:], quick=slice(0, None, 13))
def test_an_estimator_of_numbers(estimator, target, tmp_path):
    fitted = clone(estimator).fit(NUMBERS, TARGETS[target])
    assert_sheet_follows(fitted, NUMBERS[:3], np.array([[0, 0, 0], [9, -9, 3], NUMBERS[5]]), tmp_path / "model.xlsx")


def usual():
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    labels = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(handle_unknown="ignore"))
    return columns((numbers, ["age", "income"]), (labels, ["town", "size"]))


PREPARATIONS = {
    "usual": usual(),
    "dropped categories": columns((OneHotEncoder(drop="first"), ["size", "rooms"]), ("passthrough", ["income"])),
    "true or false": columns((OneHotEncoder(drop="if_binary"), ["member", "size"])),
    "a category for blanks": columns((OneHotEncoder(), ["town", "floor"])),
    "rare categories": columns((OneHotEncoder(min_frequency=10, drop="first"), ["town", "size"])),
    "a word for blanks": columns(
        (make_pipeline(SimpleImputer(strategy="constant", fill_value="unknown"), OneHotEncoder()), ["town"])
    ),
    "ordinal": make_pipeline(
        columns(
            (OrdinalEncoder(categories=[["small", "medium", "large"]]), ["size"]),
            (OrdinalEncoder(encoded_missing_value=-1, max_categories=3), ["town", "rooms"]),
        ),
        StandardScaler(),
    ),
    "nested": make_pipeline(
        columns(("drop", ["id", "floor", "member"]), (SimpleImputer(), ["age"]), remainder="passthrough"),
        columns((columns((OneHotEncoder(), [1]), (RobustScaler(), [0])), [0, 3]), (OneHotEncoder(), [2])),
    ),
    "tables throughout": make_pipeline(
        columns((SimpleImputer(), make_column_selector("age|income")), ("passthrough", ["size"])),
        columns((OneHotEncoder(sparse_output=False), ["part 2__size"]), remainder=MaxAbsScaler()),
    ).set_output(transform="pandas"),
    "a column read twice": columns((StandardScaler(), ["income"]), (FunctionTransformer(np.log), ["income"])),
}


@sweep("name", PREPARATIONS, quick=slice(0, None, 4))
def test_a_pipeline_takes_raw_columns_with_labels_and_blanks(name, tmp_path):
    fitted = make_pipeline(clone(PREPARATIONS[name]), Ridge()).fit(TABLE, AMOUNTS)
    assert_sheet_follows(fitted, TABLE.iloc[[0, 1, 2, 4]], TABLE.iloc[[2, 59, 8, 3]], tmp_path / "model.xlsx")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_classifier_of_raw_columns(engine, tmp_path):
    fitted = make_pipeline(usual(), MLPClassifier((5,), max_iter=50, random_state=0))
    fitted.fit(TABLE, TARGETS["two classes"])
    assert_sheet_follows(fitted, TABLE[:10], TABLE[50:], path := tmp_path / "model.xlsx", engine)
    assert_proved(path, engine=engine)


def test_labels_in_an_array_without_names(tmp_path):
    cells = TABLE[["size", "age", "rooms"]].to_numpy(object)
    fitted = make_pipeline(columns((OneHotEncoder(), [0, 2]), (SimpleImputer(), [1])), Ridge()).fit(cells, AMOUNTS)
    assert_sheet_follows(fitted, cells[:3], cells[7:10], tmp_path / "model.xlsx")


def test_what_the_model_says_of_itself():
    model = from_scikit_learn(make_pipeline(usual(), LogisticRegression()).fit(TABLE, TARGETS["two classes"]))
    assert model.fields == [
        Field("age", fill=TABLE["age"].median()),
        Field("income", fill=TABLE["income"].median()),
        Field("town", ("Bath", "Ely", "Hull", "Leeds", "York"), "York"),
        Field("size", ("large", "medium", "small"), "large"),
    ]
    assert (model.knows_names, model.gives, model.classes, model.parameters) == (
        True,
        "probabilities",
        ["no", "yes"],
        11,
    )
    assert list(model.weights) == [
        *("part 1 standardscaler centre", "part 1 standardscaler scale"),
        *("logisticregression coefficients", "logisticregression intercept"),
    ]


@pytest.mark.parametrize(("handle_unknown", "fill"), [("ignore", "unknown"), ("error", None)])
def test_an_imputed_label_that_the_encoder_never_saw(handle_unknown, fill):
    imputer = SimpleImputer(strategy="constant", fill_value="unknown")
    fitted = make_pipeline(imputer, OneHotEncoder(handle_unknown=handle_unknown), Ridge()).fit(TABLE[["size"]], AMOUNTS)
    assert [field.fill for field in from_scikit_learn(fitted).fields] == [fill]
    table = pd.DataFrame({"size": ["small", np.nan if fill else "large"]})
    assert cellgrad.export(fitted, table.assign(row=[1, 2])).outputs.ravel() == pytest.approx(fitted.predict(table))


def test_a_column_that_was_always_empty_is_left_out():
    table = TABLE[["age", "income"]].assign(age=np.nan)
    fitted = make_pipeline(SimpleImputer(), Ridge()).fit(table, AMOUNTS)
    result = cellgrad.export(fitted, table)
    assert result.summary()["features"] == ["income"]
    assert result.outputs.ravel() == pytest.approx(fitted.predict(table))


def test_sparse_coefficients():
    fitted = LogisticRegression().fit(NUMBERS, TARGETS["three classes"]).sparsify()
    assert cellgrad.export(fitted, NUMBERS).outputs == pytest.approx(fitted.predict_proba(NUMBERS))


class Doubled(Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (RandomForestRegressor(2), "a RandomForestRegressor, which is not supported"),
        (Doubled(), "Doubled, which is not supported"),
        (StandardScaler(), "a StandardScaler, which is not supported"),
        (make_pipeline(QuantileTransformer(n_quantiles=5), Ridge()), "has a QuantileTransformer"),
        (make_pipeline(FunctionTransformer(np.cbrt), Ridge()), "calls cbrt"),
        (make_pipeline(SimpleImputer(missing_values=-1), Ridge()), "missing_values=-1"),
        (make_pipeline(StandardScaler(), OneHotEncoder(), Ridge()), "OneHotEncoder reads a calculated column"),
        (make_pipeline(columns((PCA(), [0]), transformer_weights={"part 1": 2}), Ridge()), "transformer_weights"),
        (make_pipeline(columns((SimpleImputer(), [0]), (OneHotEncoder(), [0])), Ridge()), "'x1' in two ways"),
        (TransformedTargetRegressor(transformer=QuantileTransformer(n_quantiles=5)), "by a QuantileTransformer"),
        (GridSearchCV(Ridge(), {"alpha": [1]}, cv=2, refit=False), "refit=False"),
    ],
)
def test_what_is_unsupported_is_refused_by_name(estimator, message):
    fitted = clone(estimator).fit(NUMBERS, AMOUNTS)
    with pytest.raises(InputError, match=message):
        cellgrad.export(fitted)


def test_an_indicator_of_blanks_is_refused():
    fitted = make_pipeline(SimpleImputer(add_indicator=True), Ridge()).fit(TABLE[["age"]], AMOUNTS)
    with pytest.raises(InputError, match="add_indicator"):
        cellgrad.export(fitted)


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (MLPRegressor(), "MLPRegressor"),
        (make_pipeline(usual(), Ridge()), "ColumnTransformer"),
        (make_pipeline(StandardScaler().fit(NUMBERS), Ridge()), "Ridge"),
        (GridSearchCV(Ridge(), {}), "GridSearchCV"),
        (TransformedTargetRegressor(), "TransformedTargetRegressor"),
    ],
)
def test_an_unfitted_estimator_is_refused(estimator, name):
    with pytest.raises(InputError, match=f"The {name} is not fitted"):
        cellgrad.export(estimator)
