"""spark_jobs.py BOX sum | work TASKS SECONDS: the Spark jobs of Submission.java."""

import sys
import time
from operator import add
from pathlib import Path

from pyspark import SparkContext, TaskContext

BOX = Path(sys.argv[1])


def note(name, line):
    with (BOX / name).open("a") as file:
        file.write(f"{line}\n")


def gate(stage):
    def wait(items):
        items = list(items)
        note("attempts", f"{stage} {TaskContext.get().partitionId()}")
        while not (BOX / stage).exists():
            time.sleep(0.1)
        return items

    return wait


def gated_sum(spark):
    """The count at the end would run the first stage again if the cache had been lost."""
    numbers = spark.parallelize(range(1, 11), 2).mapPartitions(gate("map")).cache()
    pairs = numbers.map(lambda number: (number % 2, number))
    sums = sorted(pairs.reduceByKey(add, 2).mapPartitions(gate("reduce")).collect())
    assert numbers.count() == 10
    return " ".join(f"{parity} {total}" for parity, total in sums)


def work(spark, tasks, seconds):
    """A task works in steps of a tenth of a second, and makes none while it is paused."""

    def task(number):
        note("attempts", f"work {number} {time.time()}")
        for _ in range(seconds * 10):
            time.sleep(0.1)
            note("steps", number)
        return number

    return str(spark.parallelize(range(1, tasks + 1), tasks).map(task).sum())


with SparkContext() as context:
    answer = gated_sum(context) if sys.argv[2] == "sum" else work(context, int(sys.argv[3]), int(sys.argv[4]))
    (BOX / "answer").write_text(answer)
