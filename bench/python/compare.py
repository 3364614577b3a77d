"""Prints the rate of one stream between two processes, in C and in Python.

usage: compare.py STREAM-RATE [SETTING]...

STREAM-RATE is the program built from stream_rate.c. ROUNDS and RUN_SECONDS change the defaults. The
languages take turns, and each figure is the median of the rounds.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

SIZES = [256 << 10, 64]
ROUNDS = int(os.environ.get("ROUNDS", "5"))
SECONDS = os.environ.get("RUN_SECONDS", "2")


def messages_per_second(program: list[str], size: int, settings: list[str]) -> float:
    command = [*program, str(size), SECONDS]
    with subprocess.Popen(
        [*command, "receive", *settings], stdout=subprocess.PIPE, text=True
    ) as receiver:
        assert receiver.stdout is not None
        try:
            address = receiver.stdout.readline().strip()
            if not address or subprocess.call([*command, address, *settings]) != 0:
                sys.exit(1)
            return float(receiver.communicate()[0])
        finally:
            receiver.kill()


def main(c_program: str, settings: list[str]) -> None:
    programs = [[c_program], [sys.executable, str(Path(__file__).with_name("stream_rate.py"))]]
    print(f"{'bytes':>7} {'C msg/s':>12} {'Gb/s':>6} {'Python msg/s':>13} {'Gb/s':>6} {'of C':>5}")
    for size in SIZES:
        rounds = [
            [messages_per_second(program, size, settings) for program in programs]
            for _ in range(ROUNDS)
        ]
        c, python = map(statistics.median, zip(*rounds, strict=True))
        gigabits = size * 8e-9
        print(
            f"{size:7} {c:12,.0f} {c * gigabits:6.1f} {python:13,.0f} {python * gigabits:6.1f} "
            f"{python / c:5.0%}"
        )


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2:])
