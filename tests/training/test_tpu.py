"""The nearest that a CPU gets to a TPU: tracing under a real TPUStrategy, without a chip."""

import contextlib
import json
from unittest import mock

import numpy as np
import pytest
import tensorflow as tf

from tests import toys


class Resolver(tf.distribute.cluster_resolver.SimpleClusterResolver):
    def get_tpu_system_metadata(self):
        devices = [mock.Mock(device_type="TPU") for _ in range(2)]
        for number, device in enumerate(devices):
            device.name = f"/job:localhost/replica:0/task:0/device:TPU:{number}"
        return tf.tpu.experimental.TPUSystemMetadata(2, 1, 2, None, devices)


def traced_graphs(folder):
    tf.config.set_soft_device_placement(True)  # so that the variables can live on the CPU
    with tf.distribute.TPUStrategy(Resolver(tf.train.ClusterSpec({}))).scope():
        net = toys.model(dropout=0.1, word_dropout=0.1)
    trainer, data = toys.trainer(folder, net=net, optimizer="muon"), toys.batches(1)
    _, step = trainer._prepare(data, None, None)
    validator, predictor = trainer._parts.validator, trainer._predictor
    predictor.choose_decoder()
    for run in (
        lambda: step.run(data, 0, None),
        lambda: validator._sums(data),
        lambda: predictor(data[0][0], np.ones((6, 1), np.int32), 5, toys.END),
    ):
        with contextlib.suppress(tf.errors.OpError):  # each is traced, and then finds no TPU
            run()
    functions = [step.graph, *validator.graphs.values(), *predictor.graphs.values()]
    return [f._list_all_concrete_functions()[0].graph.as_graph_def() for f in functions]


def operations_on_the_tpu(graph):
    functions = {function.signature.name: function for function in graph.library.function}
    every = [*graph.node, *(node for function in functions.values() for node in function.node_def)]
    waiting, found = [node for node in every if "_tpu_replicate" in node.attr], set()
    while waiting:
        node = waiting.pop()
        found.add(node.op)
        for attribute in node.attr.values():
            if attribute.func.name in functions:
                waiting += functions.pop(attribute.func.name).node_def
    return found


def report(folder):
    from tensorflow.python.framework import kernels

    def has_xla_kernel(operation):
        registered = kernels.get_registered_kernels_for_op(operation).kernel
        return any(kernel.device_type == "XLA_CPU_JIT" for kernel in registered)

    found = list(map(operations_on_the_tpu, traced_graphs(folder)))
    lacking = {op for op in set().union(*found) if not has_xla_kernel(op)}
    print(json.dumps([[len(operations) for operations in found], sorted(lacking)]))


@pytest.mark.slow
def test_every_operation_of_training_validation_and_decoding_has_an_xla_kernel(tmp_path):
    """It has a process of its own, because a TPUStrategy changes how TensorFlow places things."""
    code = "import sys; from tests.training.test_tpu import report; report(sys.argv[1])"
    counts, lacking = json.loads(toys.output(toys.python(code, tmp_path)))
    assert len(counts) == 3 and min(counts) > 20
    assert set(lacking) <= {"TPUReplicateMetadata", "CrossReplicaSum", "AllToAll"}  # a TPU's own
