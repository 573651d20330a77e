import pytest
from kernels import run_example


@pytest.mark.parametrize(
    ("name", "expected"),
    [("vector_add.py", "[1. 2. 3. 4.]\n"), ("persistent.py", "1² + 2² + 3² = 14.0\n")],
)
def test_example(name, expected):
    assert run_example(name) == expected
