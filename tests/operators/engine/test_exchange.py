import json
import subprocess
import sys

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.outputs import DynamicSink, StatelessSinkPartition
from bytewax.testing import TestingSource, cluster_main

from operators.columns.rows import SEPARATOR, Text
from operators.engine.exchange import MOST_SHARDS, Router

WORKERS = [2, 3, 5, 7, 8]


class Placement(DynamicSink):
    def __init__(self):
        self.workers = {}

    def build(self, step_id, worker_index, worker_count):
        workers = self.workers

        class Partition(StatelessSinkPartition):
            def write_batch(self, items):
                workers.update((key, worker_index) for key, _ in items)

        return Partition()


def placement(shards, workers):
    flow, sink, keys = Dataflow("placement"), Placement(), Router(shards, {}).keys
    keyed = op.input("keys", flow, TestingSource([(key, None) for key in keys]))
    op.output("workers", op.stateful_map("exchange", keyed, lambda state, _: (state, None)), sink)
    cluster_main(flow, [], 0, worker_count_per_proc=workers)
    return [sink.workers[key] for key in keys]


def test_bytewax_deals_the_shards_out_in_turn():
    # `cluster_main` changes how its whole process reports errors, so it gets one of its own.
    found = json.loads(subprocess.check_output([sys.executable, __file__]))
    assert found == [[shard % workers for shard in range(MOST_SHARDS)] for workers in WORKERS]


def test_a_location_and_its_pairs_share_a_shard():
    names = [f"s{number}" for number in range(40)]
    router = Router(8, dict.fromkeys(names, "junction"))
    assert len(set(router.shards(Text.of([*names, f"s3{SEPARATOR}elsewhere"])))) == 1
    assert len(set(Router(8, {}).shards(Text.of(names)))) == 8


if __name__ == "__main__":
    print([placement(MOST_SHARDS, workers) for workers in WORKERS])
