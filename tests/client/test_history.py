import pytest
from sklearn.dummy import DummyClassifier

from foldwise.client import FoldwiseError
from tests.client.samples import amounts, churn


def test_evaluations_are_found_by_name_and_tags_and_can_be_relabelled(service):
    first, second = (
        service.evaluate(churn(), "churn", models=["lda"], name="weekly churn", tags={"week": week})
        for week in "12"
    )
    found = service.evaluations(name="weekly churn")
    assert list(found.id) == [second.id, first.id] and list(found.estimate) == [first.best["estimate"]] * 2
    assert found.created_at.is_monotonic_decreasing and list(found.model) == ["lda"] * 2
    assert list(service.evaluations(name="weekly churn", tags={"week": "1"}).id) == [first.id]
    assert list(service.evaluations(name="weekly churn", limit=1).id) == [second.id]
    first.update(name="champion")
    assert (first.name, first.tags) == (
        service.evaluation(first.id).name,
        {"week": "1"},
    ) and first.name == "champion"
    for each in (first, second):
        each.delete()
    nothing = service.evaluations(name="champion")
    assert nothing.empty and list(nothing) == list(found)


def test_a_list_goes_on_past_a_page(service):
    made = [service.evaluate("iris", models=["lda"], cv=2, tags={"paged": "yes"}).id for _ in range(51)]
    assert list(service.evaluations(tags={"paged": "yes"}, limit=None).id) == made[::-1]


def test_the_callers_estimator_is_compared_with_an_earlier_evaluation_of_the_same_frame(service):
    champion = service.evaluate(churn(), "churn", models=["lda"])
    challenger = service.evaluate(churn(), "churn", models=[("guess", DummyClassifier())])
    compared = service.compare(champion.id, challenger, metrics=["accuracy"])
    assert list(compared.scores.model) == [f"{champion.id}/lda", f"{challenger.id}/guess"]
    assert compared.scores.estimate[0] == pytest.approx(champion.scores.estimate[0])
    assert list(compared.comparisons.verdict) == ["better"] and compared.best["name"] == f"{champion.id}/lda"
    assert "accuracy on 120 rows" in repr(compared)
    with pytest.raises(FoldwiseError, match="target"):
        service.compare(champion, service.evaluate(amounts(), "amount", models=["ridge"]))
