"""What several files of tests use."""

import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
VECTOR_ADD = EXAMPLES / "language/vector_add.s"

SPIN = """
kernel spin(flag: *u32) group(64) {
    vector seen
    v_mov_b32 seen, 1
    store flag[1], seen
again:
    s_sleep 1
    s_branch again
}
"""

# Every group writes its own id to the same place.
RACE = """
kernel race(out: *u32) group(64) {
    vector id
    v_mov_b32 id, group_id.x
    store out[0], id
}
"""


def without_its_wait():
    """The plain example, whose add then reads registers that are still being loaded."""
    source = (EXAMPLES / "vector_add.s").read_text()
    assert "s_waitcnt vmcnt(0) lgkmcnt(0)" in source
    return source.replace("s_waitcnt vmcnt(0) lgkmcnt(0)", "")


def run_example(name):
    command = [sys.executable, EXAMPLES / name]
    return subprocess.check_output(command, cwd=EXAMPLES.parent, encoding="utf-8")
