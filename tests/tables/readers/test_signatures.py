import bz2
import lzma
import pickle
import tarfile

import pytest

from foldwise.errors import InvalidDataError
from tests.tables.helpers import read

FILES = {
    "bzip2": bz2.compress(b"a,b\n"),
    "xz": lzma.compress(b"a,b\n"),
    "pickle": pickle.dumps([1]),
    "tar": tarfile.TarInfo("table.csv").tobuf(),
    "PDF": b"%PDF-1.7\n",
    "web page": "<html>".encode("utf-16"),
}


@pytest.mark.parametrize(("name", "content"), FILES.items(), ids=FILES)
def test_a_recognisable_file_is_refused_by_name(name, content):
    with pytest.raises(InvalidDataError, match=f"is [^.]*{name}.*Send delimited text"):
        read(content)


@pytest.mark.parametrize("name", ["ORC", "BZh1", "FEA1", "PAR1", "CDF", "X", "PK"])
def test_a_column_name_is_no_signature(name):
    assert read(f"{name}\n1\n2\n")[0].columns[0].name == name
