import gzip

import pytest

from foldwise.errors import InvalidDataError
from tests.tables.helpers import cells, parquet, read, xlsx, zipped

TEXT = "a,b\n1,2\n3,4\n"
BESIDE = {"data/": "", "__MACOSX/data/._t": "x", "data/.DS_Store": "x", "README.txt": "x"}


@pytest.mark.parametrize(
    "table", [TEXT, parquet({"a": [1, 3], "b": [2, 4]}), xlsx(data=[["a", "b"], [1, 2], [3, 4]])], ids=type
)
def test_the_one_table_in_a_zip_is_read(table):
    read_back, profile = read(zipped(**BESIDE, **{"data/t": table}))
    assert (cells(read_back), profile.read_as.compression) == ({"a": [1, 3], "b": [2, 4]}, "zip")


REFUSED = {
    "2 files that may be tables, 'train', 'test'": zipped(train=TEXT, test=TEXT),
    "0 files": zipped(),
    "inside an archive": zipped(table=gzip.compress(TEXT.encode())),
    "Word document": zipped(**{"word/document.xml": ""}),
    "damaged": zipped(table=TEXT)[:-5],
}


@pytest.mark.parametrize(("words", "content"), REFUSED.items(), ids=REFUSED)
def test_any_other_zip_is_refused(words, content):
    with pytest.raises(InvalidDataError, match=words):
        read(content)
