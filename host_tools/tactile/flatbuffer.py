"""Adding float operators to a converted network, by editing its flatbuffer without TensorFlow."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from numpy.typing import NDArray

from host_tools.tactile.head import Dense

OPERATOR = schema.BuiltinOperator


class Graph:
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
        return self.add(OPERATOR.MEAN, [tensor, axes], shape, schema.ReducerOptionsT())

    def each(self, code: int, tensor: int) -> int:
        return self.add(code, [tensor], self.shape(tensor))

    def times(self, tensor: int, factor: int) -> int:
        return self._pair(OPERATOR.MUL, tensor, factor, schema.MulOptionsT())

    def over(self, tensor: int, divisor: int) -> int:
        return self._pair(OPERATOR.DIV, tensor, divisor, schema.DivOptionsT())

    def less(self, tensor: int, other: int) -> int:
        return self._pair(OPERATOR.SUB, tensor, other, schema.SubOptionsT())

    def reshape(self, tensor: int, *shape: int) -> int:
        sides = self.constant(np.array(shape, np.int32))
        return self.add(OPERATOR.RESHAPE, [tensor, sides], shape)

    def columns(self, tensor: int, chosen: NDArray[np.intp]) -> int:
        options = schema.GatherOptionsT()
        options.axis = 1
        inputs = [tensor, self.constant(chosen.astype(np.int32))]
        return self.add(OPERATOR.GATHER, inputs, (1, len(chosen)), options)

    def gram(self, tensor: int) -> int:
        """The product of each two columns, as one row."""
        options = schema.BatchMatMulOptionsT()
        options.adjX = True
        side = self.width(tensor)
        square = self.add(OPERATOR.BATCH_MATMUL, [tensor, tensor], (side, side), options)
        return self.reshape(square, 1, side * side)

    def softmax(self, tensor: int) -> int:
        options = schema.SoftmaxOptionsT()
        options.beta = 1.0
        return self.add(OPERATOR.SOFTMAX, [tensor], self.shape(tensor), options)

    def join(self, tensors: list[int]) -> int:
        options = schema.ConcatenationOptionsT()
        options.axis = 1
        shape = (1, sum(map(self.width, tensors)))
        return self.add(OPERATOR.CONCATENATION, tensors, shape, options)

    def dense(self, tensor: int, layer: Dense, *, relu: bool = False) -> int:
        """A feature map gives a row for each of its places."""
        options = schema.FullyConnectedOptionsT()
        if relu:
            options.fusedActivationFunction = schema.ActivationFunctionType.RELU
        inputs = [tensor, self.constant(layer.weights.T), self.constant(layer.bias)]
        shape = (math.prod(self.shape(tensor)[:-1]), len(layer.bias))
        return self.add(OPERATOR.FULLY_CONNECTED, inputs, shape, options)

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
            operator.builtinOptionsType = getattr(
                schema.BuiltinOptions, type(options).__name__[:-1]
            )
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

    def _pair(self, code: int, tensor: int, other: int, options: Any) -> int:
        return self.add(code, [tensor, other], self.shape(tensor), options)

    def _tensor(self, shape: Sequence[int]) -> int:
        tensor = schema.TensorT()
        tensor.shape, tensor.name = list(shape), f"head_{len(self._graph.tensors)}"
        self._graph.tensors.append(tensor)
        return len(self._graph.tensors) - 1
