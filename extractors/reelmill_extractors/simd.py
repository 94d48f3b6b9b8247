"""Explicit float32 vectors for Numba kernels.

LLVM will not vectorise stencils that update arrays in place, nor use 512-bit registers unasked.
These few primitives let a kernel say what it means. They compile on any CPU that Numba supports.
Nothing here checks bounds: callers pad their arrays. NumPy has no bfloat16, so an int16 array stands for one.
"""

import hashlib
import math
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, registry
from numba.extending import intrinsic, models, overload, register_model

_CPU = registry.cpu_target.target_context.codegen().magic_tuple()
_CPU_TAG = hashlib.sha256(repr(_CPU).encode()).hexdigest()[:12]
_CPU_FEATURES = _CPU[2].split(",")
_HAS_AVX512 = "+avx512f" in _CPU_FEATURES
_HAS_AVX = "+avx" in _CPU_FEATURES
_HAS_SSE = "+sse" in _CPU_FEATURES

LANES = 16 if _HAS_AVX512 else 8
_CACHE_LINE_BYTES = 64
_FLUSH_DENORMAL_BITS = 0x8040
_FLOAT = ir.FloatType()
_INT = ir.IntType(32)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing, releases the GIL and is cached on disk."""
    # Numba names its cache files after this. Unlike CPUs that shared a file could race, and load each other's code.
    function.__qualname__ += f"_{_CPU_TAG}"
    compiled = numba.njit(nogil=True, error_model="numpy", _nrt=False)(function)
    # If neither the package's folder nor the user's cache is writable, compile in each process.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


# A helper that is compiled into the kernels that call it.
inlined: Any = numba.njit(error_model="numpy", forceinline=True, _nrt=False)


def aligned_zeros(*shape: int) -> np.ndarray:
    """Float32 zeros that start on a cache line."""
    count = math.prod(shape)
    block = np.zeros(count + _CACHE_LINE_BYTES // 4, np.float32)
    skip = -block.ctypes.data % _CACHE_LINE_BYTES // 4
    return block[skip : skip + count].reshape(shape)


class Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"float32x{lanes}")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(_FLOAT, vector.lanes))


def _call(builder: Any, name: str, result: Any, *arguments: Any, fastmath: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, arguments, fastmath=fastmath)


def _shuffle(builder: Any, vector: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT, len(lanes)), lanes))


def _widen(context: Any, builder: Any, value: Any, kind: Any, lanes: int) -> Any:
    if isinstance(kind, Vector):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    single = builder.insert_element(ir.Constant(ir.VectorType(_FLOAT, 1), ir.Undefined), scalar, _INT(0))
    return _shuffle(builder, single, [0] * lanes)


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, lanes: int) -> Any:
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    parts = cgutils.unpack_tuple(builder, arguments[1])
    index = [context.cast(builder, part, kind, types.intp) for part, kind in zip(parts, index_type, strict=True)]
    element = cgutils.get_item_pointer(context, builder, array_type, array, index)
    return builder.bitcast(element, ir.VectorType(element.type.pointee, lanes).as_pointer())


def _integers(value: int, lanes: int) -> Any:
    return ir.Constant(ir.VectorType(_INT, lanes), [value] * lanes)


def _from_bfloat16(builder: Any, halves: Any) -> Any:
    lanes = halves.type.count
    bits = builder.shl(builder.zext(halves, ir.VectorType(_INT, lanes)), _integers(16, lanes))
    return builder.bitcast(bits, ir.VectorType(_FLOAT, lanes))


def _to_bfloat16(builder: Any, value: Any) -> Any:
    """The nearest, and at a tie the one further from zero."""
    lanes = value.type.count
    bits = builder.add(builder.bitcast(value, ir.VectorType(_INT, lanes)), _integers(0x8000, lanes))
    return builder.trunc(builder.lshr(bits, _integers(16, lanes)), ir.VectorType(ir.IntType(16), lanes))


def loader(lanes: int) -> Any:
    """Make `load(array, index)`, which reads `lanes` neighbours from an index tuple onwards."""

    @intrinsic
    def load(_: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            value = builder.load(_pointer(context, builder, signature, arguments, lanes), align=2)
            return _from_bfloat16(builder, value) if array.dtype == types.int16 else value

        return Vector(lanes)(array, index), generate

    return load


load = loader(LANES)


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stored = _to_bfloat16(builder, arguments[2]) if array.dtype == types.int16 else arguments[2]
        builder.store(stored, _pointer(context, builder, signature, arguments, value.lanes), align=2)

    return types.void(array, index, value), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring an element into the second-level cache. The index may be out of bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_pointer(context, builder, signature, arguments, 1), cgutils.voidptr_t)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))

    return types.void(array, index), generate


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """A number in every lane."""
    return Vector(LANES)(value), lambda context, builder, _, args: _widen(context, builder, args[0], value, LANES)


def _binary(emit: Callable[..., Any]) -> Any:
    """A lane-wise operation on two vectors, or on a vector and a number."""

    @intrinsic
    def operation(_: Any, left: Any, right: Any) -> Any:
        result = left if isinstance(left, Vector) else right

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pairs = zip(arguments, signature.args, strict=True)
            return emit(builder, *(_widen(context, builder, value, kind, result.lanes) for value, kind in pairs))

        return result(left, right), generate

    return operation


def _overload_arithmetic(instruction: str, *symbols: Any) -> None:
    operation = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",)))

    def for_vectors(left, right):  # type: ignore[no-untyped-def]  # Numba compares this with the lambda's signature.
        if isinstance(left, Vector) or isinstance(right, Vector):
            return lambda left, right: operation(left, right)
        return None

    for symbol in symbols:
        overload(symbol, jit_options={"forceinline": True})(for_vectors)


_overload_arithmetic("fadd", operator.add, operator.iadd)
_overload_arithmetic("fsub", operator.sub, operator.isub)
_overload_arithmetic("fmul", operator.mul, operator.imul)


def emit_minimum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def emit_maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


# Both give their second argument for a NaN, so clamping also makes a value safe to index with.
minimum = _binary(emit_minimum)
maximum = _binary(emit_maximum)


def _unary(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(_: Any, value: Any) -> Any:
        return value(value), lambda _, builder, __, arguments: emit(builder, arguments[0])

    return operation


def _emit_estimate(builder: Any, name: str, value: Any) -> Any:
    if _HAS_AVX512:
        return _call(builder, f"llvm.x86.avx512.{name}14.ps.512", value.type, value, value, ir.IntType(16)(-1))
    if _HAS_AVX:
        return _call(builder, f"llvm.x86.avx.{name}.ps.256", value.type, value)
    if name == "rsqrt":
        value = _call(builder, f"llvm.sqrt.v{LANES}f32", value.type, value)
    return builder.fdiv(ir.Constant(value.type, [1.0] * LANES), value)


# Good to at least 11 bits, and ten times as fast as dividing.
reciprocal = _unary(lambda builder, value: _emit_estimate(builder, "rcp", value))
reciprocal_root = _unary(lambda builder, value: _emit_estimate(builder, "rsqrt", value))
floor = _unary(lambda builder, value: _call(builder, f"llvm.floor.v{LANES}f32", value.type, value))


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{value.lanes}f32"
        return _call(builder, name, _FLOAT, _FLOAT(0), arguments[0], fastmath=("reassoc",))

    return types.float32(value), generate


@intrinsic
def quarters(_: Any, value: Any) -> Any:
    """Cut a vector into a tuple of four; the quarters of a four-lane vector are numbers."""
    size = value.lanes // 4
    result = types.UniTuple(Vector(size) if size > 1 else types.float32, 4)

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        if size == 1:
            parts = [builder.extract_element(arguments[0], _INT(lane)) for lane in range(4)]
        else:
            parts = [_shuffle(builder, arguments[0], list(range(i * size, (i + 1) * size))) for i in range(4)]
        return context.make_tuple(builder, result, parts)

    return result(value), generate


def _write_float_mode(builder: Any, mode: Any) -> None:
    _call(builder, "llvm.x86.sse.ldmxcsr", ir.VoidType(), cgutils.alloca_once_value(builder, mode))


@intrinsic
def flush_denormals(_: Any) -> Any:
    """Treat denormals as zero in this thread, and return the mode to restore. They slow x86 a hundredfold."""

    def generate(_: Any, builder: Any, *__: Any) -> Any:
        if not _HAS_SSE:
            return _INT(0)
        slot = cgutils.alloca_once(builder, _INT)
        _call(builder, "llvm.x86.sse.stmxcsr", ir.VoidType(), slot)
        previous = builder.load(slot)
        _write_float_mode(builder, builder.or_(previous, _INT(_FLUSH_DENORMAL_BITS)))
        return previous

    return types.int32(), generate


@intrinsic
def restore_float_mode(_: Any, mode: Any) -> Any:
    def generate(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        if _HAS_SSE:
            _write_float_mode(builder, arguments[0])

    return types.void(types.int32), generate
