import psutil
import pytest

from foldwise.runtime.pool.memory import available_memory

UNLIMITED = 9223372036854771712


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/", {"memory.max": 500}, 500),
        ("0::/a/b", {"a/memory.max": 300, "a/b/memory.max": "max", "c/memory.max": 1}, 300),
        ("5:cpu:/\n4:memory:/docker/hidden\n0::/", {"memory/memory.limit_in_bytes": 200}, 200),
        (
            "4:memory:/a/b",
            {"memory/a/memory.limit_in_bytes": 100, "memory/a/b/memory.limit_in_bytes": UNLIMITED},
            100,
        ),
        ("4:memory:/", {"memory/memory.limit_in_bytes": UNLIMITED}, None),
        (None, {}, None),
    ],
)
def test_the_least_limit_above_the_process_counts(tmp_path, groups, limits, expected):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in limits.items()}
    for name, content in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert available_memory(tmp_path) == (expected or psutil.virtual_memory().total)
