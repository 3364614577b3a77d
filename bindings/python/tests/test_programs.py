"""The example, the programs in the guide, and the package's installation."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ANY_PORT, output_of

import weir

SOURCE = Path(__file__).parents[3]


def free_address():
    with weir.Node(ANY_PORT) as node:
        return node.address


def test_arrow_batches(start):
    example, address = SOURCE / "examples/arrow_batches.py", free_address()
    receiver = start(example, "receive", address)
    output_of(start(example, "send", address))
    rows = 100 * 65536
    assert output_of(receiver) == f"trips: {rows} rows, and the ids add up to {sum(range(rows))}\n"


@pytest.mark.parametrize("receiver", ["receive.py", "serve.py"])
def test_the_guides_programs(start, receiver):
    guide = (SOURCE / "docs/python.md").read_text().replace("127.0.0.1:7500", free_address())
    programs = dict(re.findall(r"```python\n# (\S+)\n(.*?)```", guide, re.DOTALL))
    receiving = start("-c", programs[receiver])
    output_of(start("-c", programs["send.py"]))
    assert [receiving.stdout.readline() for _ in range(2)] == [
        "b'greetings' b'hello'\n",
        "b'greetings' b'world'\n",
    ]


def test_installing_without_the_library_says_what_to_do(tmp_path, monkeypatch):
    monkeypatch.setenv("PKG_CONFIG_LIBDIR", str(tmp_path))
    monkeypatch.delenv("PKG_CONFIG_PATH", raising=False)
    command = [sys.executable, "-m", "pip", "install", "--no-build-isolation", "--no-index"]
    command += ["--target", tmp_path, SOURCE / "bindings/python"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode != 0
    assert "libweir-transport is not installed. Run `./run install`" in result.stderr
