"""Squares numbers in a pool of spawned processes, until there is a file `finish`."""

import multiprocessing
import os
import time


def square(number):
    time.sleep(0.2)
    return number * number


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(2) as pool:
        assert pool.map(square, [1, 2], 1) == [1, 4]
        print("ready", flush=True)
        start = 0
        while not os.path.exists("finish"):
            start += 4
            assert pool.map(square, range(start, start + 4)) == [n * n for n in range(start, start + 4)]
    print("right")
