import pytest

from tests.tables.helpers import cells, column, read


@pytest.mark.parametrize(
    ("texts", "levels"),
    [
        (["Yes", "yes", "yes", "YEs", "No", "no", "no"], ["no", "yes"]),
        (["MALE", "male", "Female"], ["Female", "MALE"]),
        (["Type 1", "type 1", "Type 1", "École", "ÉCOLE", "École"], ["Type 1", "École"]),
        (["\N{FULLWIDTH LATIN CAPITAL LETTER A}", "A", "a"], ["A", "a"]),
    ],
)
def test_spellings_become_the_commonest_whatever_the_order_of_rows(texts, levels):
    assert column(texts).levels.to_pylist() == column(texts[::-1]).levels.to_pylist() == levels


@pytest.mark.parametrize(
    "texts",
    [
        ["aa", "Aa", "AA", "unknown"],
        ["AABB", "AaBb", "aabb"],
        ["abc7x", "ABC7X", "m", "M"],
        ["Bob", "bob", *(f"user {number}" for number in range(200))],
    ],
)
def test_short_codes_and_ids_stay_apart(texts):
    assert column(texts).levels.to_pylist() == sorted(texts)


def test_the_profile_says_what_was_merged_and_a_declared_category_is_kept():
    text = "x,y\n1,Yes\n2,yes\n3,yes\n4,\n"
    table, profile = read(text)
    assert cells(table)["y"] == ["yes", "yes", "yes", None]
    assert profile.read_as.merged_spellings == {"y": {"Yes": "yes"}}
    assert cells(read(text, types={"y": "category"})[0])["y"] == ["Yes", "yes", "yes", None]
