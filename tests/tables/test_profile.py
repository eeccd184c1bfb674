from tests.tables.helpers import read


def test_the_profile_counts_and_shows_cells():
    _, profile = read("x,c,d\n1,a,31/01/2024\ninf,,\nNA,a,01/02/2024\n1,b,01/02/2024\n")
    assert [(each.type, each.n_missing, each.n_unique) for each in profile.columns] == [
        ("number", 1, 2),
        ("category", 1, 2),
        ("datetime", 1, 2),
    ]
    assert profile.preview[:2] == [
        {"x": 1, "c": "a", "d": "2024-01-31T00:00:00"},
        {"x": "inf", "c": None, "d": None},
    ]
    assert (profile.read_as.missing_values, profile.read_as.date_formats) == (["NA"], {"d": "%d/%m/%Y"})
