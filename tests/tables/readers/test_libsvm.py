import io

import numpy as np
import pytest
from sklearn.datasets import dump_svmlight_file

from tests.tables.helpers import cells, read


@pytest.mark.parametrize("first", [0, 1])
def test_what_scikit_learn_writes_comes_back_with_the_label_first(first):
    features, file = np.array([[0, 0, 0], [0.5, 0, -2], [0, 3, 0]]), io.BytesIO()
    dump_svmlight_file(features, [1, -1, 1], file, zero_based=not first, comment="a note")
    expected = {f"feature_{at}": values for at, values in enumerate(features.T.tolist(), first)}
    assert list(cells(read(file.getvalue())[0]).items()) == [("label", [1, -1, 1]), *expected.items()]


def test_a_number_beside_a_time_is_no_libsvm():
    assert read("1 12:30\n2 13:45\n")[1].read_as.format == "delimited"
