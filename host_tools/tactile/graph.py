"""Float layers added to a converted body, by editing its flatbuffer. This needs no TensorFlow.

Quantized, pooled features would lose their weak channels, and a softmax would give steps of 1/256
that do not sum to 1. Editing also leaves the body's bytes alone when the head or T changes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

from host_tools.tactile.head import Dense, Head

_OPERATOR, _OPTIONS = schema.BuiltinOperator, schema.BuiltinOptions


def with_pooling(body: bytes) -> bytes:
    """The body with one output, the embedding: each channel's mean and root mean square.

    A last square root evens out their long tails.
    """
    graph = _Graph(body)
    pooled = []
    # The converter does not keep the order of a model's outputs.
    for stage in sorted(graph.outputs, key=graph.width):
        mean_square = graph.mean(graph.each(_OPERATOR.SQUARE, stage))
        pooled += [graph.mean(stage), graph.each(_OPERATOR.SQRT, mean_square)]
    return graph.finish({"embedding": graph.each(_OPERATOR.SQRT, graph.join(pooled))})


def with_head(body: bytes, head: Head, temperature: float) -> bytes:
    """The whole network, from a body `with_pooling`."""
    graph = _Graph(body)
    (embedding,) = graph.outputs
    hidden = graph.dense(embedding, head.hidden, relu=True)
    logits = graph.dense(graph.join([embedding, hidden]), head.output.centred())
    if head.stretch.power:
        classes = graph.width(logits)
        mean = np.full((classes, 1), 1 / (classes * head.stretch.usual_variance), np.float32)
        squares = graph.each(_OPERATOR.SQUARE, logits)
        strength = graph.dense(squares, Dense(mean, np.zeros(1, np.float32)))
        power = graph.constant(np.array([head.stretch.power], np.float32))
        logits = graph.times(logits, graph.add(_OPERATOR.POW, [strength, power], (1, 1)))
        logits = graph.times(logits, graph.constant(np.ones(1, np.float32)))
    graph.divide_layer(logits, temperature)
    options = schema.SoftmaxOptionsT()
    options.beta = 1.0
    probabilities = graph.add(_OPERATOR.SOFTMAX, [logits], graph.shape(logits), options)
    return graph.finish({"probabilities": probabilities, "logits": logits, "embedding": embedding})


def with_logits_divided(network: bytes, divisor: float) -> bytes:
    """A network `with_head`, whose temperature is multiplied by `divisor`."""
    graph = _Graph(network)
    graph.divide_layer(graph.outputs[1], divisor)
    return graph.to_bytes()


class _Graph:
    """Tensors are known by their positions, as in the flatbuffer."""

    def __init__(self, flatbuffer: bytes) -> None:
        self._model = schema.ModelT.InitFromPackedBuf(flatbuffer, 0)
        self._graph = self._model.subgraphs[0]
        self.outputs = [int(tensor) for tensor in self._graph.outputs]

    def shape(self, tensor: int) -> Sequence[int]:
        return [int(side) for side in self._graph.tensors[tensor].shape]

    def width(self, tensor: int) -> int:
        return self.shape(tensor)[-1]

    def mean(self, tensor: int) -> int:
        axes = self.constant(np.array([1, 2], np.int32))
        shape = (1, self.width(tensor))
        return self.add(_OPERATOR.MEAN, [tensor, axes], shape, schema.ReducerOptionsT())

    def each(self, code: int, tensor: int) -> int:
        return self.add(code, [tensor], self.shape(tensor))

    def times(self, tensor: int, factor: int) -> int:
        return self.add(_OPERATOR.MUL, [tensor, factor], self.shape(tensor), schema.MulOptionsT())

    def join(self, tensors: list[int]) -> int:
        options = schema.ConcatenationOptionsT()
        options.axis = 1
        shape = (1, sum(map(self.width, tensors)))
        return self.add(_OPERATOR.CONCATENATION, tensors, shape, options)

    def dense(self, tensor: int, layer: Dense, *, relu: bool = False) -> int:
        options = schema.FullyConnectedOptionsT()
        if relu:
            options.fusedActivationFunction = schema.ActivationFunctionType.RELU
        inputs = [tensor, self.constant(layer.weights.T), self.constant(layer.bias)]
        return self.add(_OPERATOR.FULLY_CONNECTED, inputs, (1, len(layer.bias)), options)

    def add(self, code: int, inputs: list[int], shape: Sequence[int], options: Any = None) -> int:
        codes = self._model.operatorCodes
        if not any(each.builtinCode == code for each in codes):
            codes.append(schema.OperatorCodeT())
            codes[-1].builtinCode = codes[-1].deprecatedBuiltinCode = code
        operator = schema.OperatorT()
        operator.opcodeIndex = [each.builtinCode for each in codes].index(code)
        operator.inputs, operator.outputs = inputs, [self._tensor(shape)]
        if options is not None:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(_OPTIONS, type(options).__name__[:-1])
        self._graph.operators.append(operator)
        return int(operator.outputs[0])

    def divide_layer(self, output: int, divisor: float) -> None:
        """Divide the constants of the layer that gives `output`, and so the output itself."""
        (operator,) = (each for each in self._graph.operators if output in each.outputs)
        for constant in operator.inputs[1:]:
            buffer = self._model.buffers[self._graph.tensors[constant].buffer]
            buffer.data = (buffer.data.view(np.float32) / np.float32(divisor)).view(np.uint8)

    def finish(self, outputs: dict[str, int]) -> bytes:
        for name, tensor in outputs.items():
            self._graph.tensors[tensor].name = name
        self._graph.outputs = list(outputs.values())
        # The converter's signatures name the body's old outputs.
        self._model.signatureDefs = None
        return self.to_bytes()

    def to_bytes(self) -> bytes:
        return bytes(flatbuffer_utils.convert_object_to_bytearray(self._model))

    def constant(self, values: NDArray[Any]) -> int:
        index = self._tensor(values.shape)
        tensor = self._graph.tensors[index]
        tensor.type = getattr(schema.TensorType, values.dtype.name.upper())
        tensor.buffer = len(self._model.buffers)
        self._model.buffers.append(schema.BufferT())
        self._model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        return index

    def _tensor(self, shape: Sequence[int]) -> int:
        tensor = schema.TensorT()
        tensor.shape, tensor.name = list(shape), f"head_{len(self._graph.tensors)}"
        self._graph.tensors.append(tensor)
        return len(self._graph.tensors) - 1
