"""Lanes: WIDTH float32 values that Numba treats as one number. All LLVM details live here.

Lanes take + - * / and comparisons, and a plain number beside them stands for itself in every lane.
A colour is a tuple of lanes, one for each channel. The IR is generic, so it runs on AVX-512, AVX2
and NEON. `thread_lanes` has the same primitives at width 1. The primitives for bytes read a lane's
32 bits as four bytes, or as one integer.

A *primitive* is a function that kernels call. Its Python body runs once, at compile time, and emits
LLVM instructions. Kernels leave out its first argument, the emitter.
"""

import functools
import inspect
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils  # It is part of Numba's documented low-level extension API.
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from shiftseg.runtime.compiling import cpu_features

Lanes: TypeAlias = Any
Color: TypeAlias = Any

WIDTH = 16 if "+avx512f" in cpu_features() else 8

_I32 = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_I32, WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * WIDTH)
_FEATURES = frozenset(cpu_features().split(","))


class _VectorType(types.Type):  # type: ignore[misc]
    """Numba's type for lanes of floats, or for the lanes of booleans that a comparison gives."""


_LANES, _CHOICE = _VectorType("lanes"), _VectorType("lane_choice")
register_model(_VectorType)(
    lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS if kind == _LANES else _BITS)
)


class _VolatileLoad(ir.LoadInstr):  # type: ignore[misc]
    def descr(self, text: list[str]) -> None:
        super().descr(text)
        text[-1] = text[-1].replace("load", "load volatile", 1)


class _Emitter:
    """The few LLVM instructions that the primitives are made of. Some are primitives themselves."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def argument(self, value: Any, kind: Any) -> Any:
        """Turn an array into a pointer, an integer into 64 bits, and a tuple into a list."""
        if isinstance(kind, types.Array):
            return self.context.make_array(kind)(self.context, self.builder, value).data
        if isinstance(kind, types.BaseTuple):
            return cgutils.unpack_tuple(self.builder, value)
        if isinstance(kind, types.IntegerLiteral):
            return ir.IntType(64)(kind.literal_value)
        if isinstance(kind, types.Integer):
            return self.context.cast(self.builder, value, kind, types.int64)
        return value

    def splat(self, value: Any) -> Lanes:
        """A number in every lane. Lanes stay as they are."""
        if isinstance(value, int | float):
            return _FLOATS(float(value))
        if value.type == _FLOATS:
            return value
        if isinstance(value.type, ir.IntType):
            value = self.builder.sitofp(value, _FLOATS.element)
        return self.spread(self.builder.fptrunc(value, _FLOATS.element))

    def spread(self, scalar: Any) -> Any:
        """Like `splat`, but the scalar keeps its type."""
        vector = ir.VectorType(scalar.type, WIDTH)(ir.Undefined)
        return self.shuffle(self.builder.insert_element(vector, scalar, _I32(0)), [0] * WIDTH)

    def shuffle(self, vector: Any, order: list[int], other: Any = None) -> Any:
        return self.builder.shuffle_vector(vector, other or vector, _INTS(order))

    def math(self, instruction: str, *values: Any) -> Any:
        return getattr(self.builder, instruction)(*map(self.splat, values))

    def compare(self, symbol: str, left: Any, right: Any) -> Any:
        return self.builder.fcmp_ordered(symbol, self.splat(left), self.splat(right))

    def call(self, name: str, result: Any, *values: Any) -> Any:
        kind = ir.FunctionType(result, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, values)

    def fma(self, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
        """a * b + c in one instruction."""
        return self.call(f"fmuladd.v{WIDTH}f32", _FLOATS, *map(self.splat, (a, b, c)))

    def polynomial(self, x: Any, coefficients: tuple[float, ...]) -> Any:
        """Evaluate a polynomial whose coefficients start with that of the highest power."""
        result = self.coefficient(coefficients[0])
        for coefficient in coefficients[1:]:
            result = self.fma(result, x, self.coefficient(coefficient))
        return result

    def coefficient(self, number: float) -> Any:
        if WIDTH == 16:
            return self.splat(number)
        # AVX2 has few registers. A volatile load keeps LLVM from spending them on constants.
        module, name = self.builder.module, f"coefficient.{number.hex()}"
        if name not in module.globals:
            stored = ir.GlobalVariable(module, _FLOATS, name)
            stored.linkage, stored.initializer = "internal", _FLOATS(number)
        loaded = _VolatileLoad(self.builder.block, module.globals[name])
        self.builder._insert(loaded)
        return loaded

    def address(self, array: Any, index: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(array, [index]), _FLOATS.as_pointer())

    def load(self, array: Any, index: Any) -> Lanes:
        """WIDTH values of a contiguous float32 array, from a flat index on. No bound is checked."""
        return self.builder.load(self.address(array, index), align=4)

    def splat_at(self, array: Any, index: Any) -> Any:
        return self.splat(self.builder.load(self.builder.gep(array, [index])))

    def first_lanes(self, count: Any) -> Any:
        """A mask of the first `count` lanes. It is empty if `count` is 0 or less."""
        clipped = self.call("smin.i64", count.type, count, count.type(WIDTH))
        limit = self.spread(self.builder.trunc(clipped, _I32))
        return self.builder.icmp_signed("<", _INTS(list(range(WIDTH))), limit)

    def store(self, array: Any, index: Any, value: Lanes, count: Any) -> None:
        """Write the first `count` lanes, or all. For a constant count, LLVM drops the mask."""
        arguments = self.splat(value), self.address(array, index), _I32(4), self.first_lanes(count)
        self.call(f"masked.store.v{WIDTH}f32.p0", ir.VoidType(), *arguments)

    def channel_indices(self, index: Any, plane: Any, channels: int) -> Iterator[Any]:
        for _ in range(channels):
            yield index
            index = self.builder.add(index, plane)

    def add_squares(self, start: Any, values: Iterable[Any], count: int) -> Any:
        # One long chain of sums would leave the processor waiting for each in turn.
        chains = [start, *[0] * min(3, count // 6)]
        for place, value in enumerate(values):
            chains[place % len(chains)] = self.fma(value, value, chains[place % len(chains)])
        return functools.reduce(functools.partial(self.math, "fadd"), chains)

    def totals(self, vectors: list[Any]) -> Any:
        """Lane n gets the sum of the lanes of `vectors[n]`. A lone vector's sum fills all lanes."""
        span = WIDTH
        while span > 1:  # Halves are added, for two vectors at a time.
            span //= 2
            low = [lane for lane in range(2 * WIDTH) if lane // span % 2 == 0]
            high = [lane + span for lane in low]
            pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
            vectors = [
                self.math("fadd", self.shuffle(one, low, two), self.shuffle(one, high, two))
                for one, two in pairs
            ]
        return vectors[0]

    def exp2(self, x: Lanes, scale: Lanes, coefficients: tuple[float, ...]) -> Lanes:
        """2 ** (x * scale), provided that the result fits a float32."""
        rounder = 1.5 * 2**23  # Adding this leaves the nearest integer in the low bits.
        rounded = self.fma(x, scale, rounder)
        whole = self.math("fsub", rounded, rounder)
        mantissa = self.polynomial(self.fma(x, scale, self.builder.fneg(whole)), coefficients)
        if WIDTH == 16:  # AVX-512 has one instruction for the three below.
            rest = self.splat(0), ir.IntType(16)(-1), _I32(4)  # all lanes, and the usual rounding
            return self.call("x86.avx512.mask.scalef.ps.512", _FLOATS, mantissa, whole, *rest)
        mantissa = self.builder.bitcast(mantissa, _INTS)
        exponent = self.builder.shl(self.builder.bitcast(rounded, _INTS), _INTS(23))
        return self.builder.bitcast(self.builder.add(mantissa, exponent), _FLOATS)

    def add_byte_products(self, total: Any, factors: list[tuple[Any, Any]]) -> Any:
        """To each integer, add the products of its lane's unsigned and signed bytes."""
        builder = self.builder
        if ("+avx512vnni" if WIDTH == 16 else "+avxvnni") in _FEATURES:
            for pair in factors:
                total = self.call(f"x86.avx512.vpdpbusd.{32 * WIDTH}", _INTS, total, *pair)
            return total
        shorts = functools.reduce(builder.add, [self.pair_dots(*pair, _SHORTS) for pair in factors])
        return builder.add(total, self.pair_dots(shorts, _SHORTS(1), _INTS))

    def pair_dots(self, left: Any, right: Any, wide: Any) -> Any:
        """Read each integer of the type `wide` as two halves, and take their dot products.

        The halves are signed, except for those of `left` when they are bytes.
        """
        builder, bits = self.builder, wide.element.width // 2
        if ("+avx512bw" if WIDTH == 16 else "+avx2") in _FEATURES:
            narrow = ir.VectorType(ir.IntType(bits), 2 * wide.count)
            factors = builder.bitcast(left, narrow), builder.bitcast(right, narrow)
            return self.call(f"x86.{_PAIR_DOTS[WIDTH, bits]}", wide, *factors)

        def halves(value: Any, down: Any) -> list[Any]:
            value = builder.bitcast(value, wide)
            return [down(each, wide(bits)) for each in (value, builder.shl(value, wide(bits)))]

        lefts = halves(left, builder.lshr if bits == 8 else builder.ashr)
        return builder.add(*map(builder.mul, lefts, halves(right, builder.ashr)))


# The instruction for `pair_dots`, by the number of lanes and the bits of a half.
_PAIR_DOTS = {
    (8, 8): "avx2.pmadd.ub.sw",
    (8, 16): "avx2.pmadd.wd",
    (16, 8): "avx512.pmaddubs.w.512",
    (16, 16): "avx512.pmaddw.d.512",
}
# Minimax fits of 2 ** x on [-0.5, 0.5], exactly 1 at 0. Their relative errors are 3e-6 and 1e-7.
_EXP2_QUICK = (0.00958287326, 0.0559064813, 0.240240986, 0.693124187, 1.0)
_EXP2_CLOSE = (
    0.000153533746,
    0.0013398879,
    0.00961843735,
    0.0555033246,
    0.240226479,
    0.693147203,
    1.0,
)
_LOG2_SERIES = tuple(2.8853900817779268 / n for n in (9, 7, 5, 3, 1))
"""log2 x is a series in the odd powers of (x - 1) / (x + 1), with these coefficients."""


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emitter = _Emitter(context, builder)
        result = emit(emitter, *map(emitter.argument, values, signature.args))
        if isinstance(result, list):
            return context.make_tuple(builder, signature.return_type, result)
        return context.get_dummy_value() if result is None else result

    return lower


def _primitive(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make an emitting function callable from kernels. `result` is a type, or computes one."""

    def define(emit: Callable[..., Any]) -> Any:
        def typer(_context: Any, *kinds: Any) -> Any:
            kind = result if isinstance(result, types.Type) else result(*kinds)
            return kind(*kinds), _lowering(emit)

        typer.__signature__ = inspect.signature(emit)  # type: ignore[attr-defined]
        typer.__name__, typer.__doc__ = emit.__name__, emit.__doc__
        return intrinsic(prefer_literal=True)(typer)

    return define


def _operator(function: Any, result: Any, emit: Callable[..., Any], name: str) -> None:
    def typer(left: Any, right: Any) -> Any:
        return result if _LANES in (left, right) else None

    type_callable(function)(lambda _context: typer)
    lower = _lowering(lambda emitter, left, right: emit(emitter, name, left, right))
    for kinds in [(_LANES, _LANES), (_LANES, types.Number), (types.Number, _LANES)]:
        lower_builtin(function, *kinds)(lower)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _operator(getattr(operator, _name), _LANES, _Emitter.math, _instruction)
    _operator(getattr(operator, f"i{_name}"), _LANES, _Emitter.math, _instruction)
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _operator(getattr(operator, _name), _CHOICE, _Emitter.compare, _symbol)


splat = _primitive(_LANES)(_Emitter.splat)
fma = _primitive(_LANES)(_Emitter.fma)
load = _primitive(_LANES)(_Emitter.load)
store = _primitive(types.none)(_Emitter.store)


@_primitive(_LANES)
def lane_numbers(emit: _Emitter) -> Lanes:
    """Each lane holds its own number, from 0."""
    return _FLOATS([float(lane) for lane in range(WIDTH)])


@_primitive(types.float32)
def first(emit: _Emitter, value: Lanes) -> Any:
    return emit.builder.extract_element(value, _I32(0))


@_primitive(_LANES)
def lane(emit: _Emitter, value: Lanes, number: Any) -> Lanes:
    """One of the lanes, in every lane."""
    # The lanes are stored once here. Left to itself, LLVM would store them in each turn of a loop.
    stored = cgutils.alloca_once(emit.builder, _FLOATS)
    emit.builder.store(value, stored)
    return emit.splat_at(emit.builder.bitcast(stored, _FLOATS.element.as_pointer()), number)


@_primitive(types.int64)
def nearest(emit: _Emitter, value: Lanes) -> Any:
    """The whole number nearest to the first lane. Halves round up."""
    half_up = emit.builder.extract_element(emit.math("fadd", value, 0.5), _I32(0))
    return emit.builder.fptosi(emit.call("floor.f32", half_up.type, half_up), ir.IntType(64))


@_primitive(_LANES)
def load_some(emit: _Emitter, array: Any, index: Any, count: Any) -> Lanes:
    """Like `load`, but reads at most `count` values, and leaves 0 in the other lanes."""
    arguments = emit.address(array, index), _I32(4), emit.first_lanes(count), emit.splat(0)
    return emit.call(f"masked.load.v{WIDTH}f32.p0", _FLOATS, *arguments)


@_primitive(_LANES)
def where(emit: _Emitter, choice: Any, yes: Lanes, no: Lanes) -> Lanes:
    return emit.builder.select(choice, emit.splat(yes), emit.splat(no))


@_primitive(_LANES)
def exp2(emit: _Emitter, x: Lanes, scale: Lanes) -> Lanes:
    """2 ** (x * scale) to five digits. Meaningless unless the exponent is within ±125."""
    return emit.exp2(x, scale, _EXP2_QUICK)


@_primitive(_LANES)
def power(emit: _Emitter, x: Lanes, exponent: Lanes) -> Lanes:
    """x ** exponent to six digits. Meaningless unless x > 0."""
    builder = emit.builder
    bits = builder.bitcast(x, _INTS)
    root_half = _INTS(0x3F3504F3)  # These bits of √½ split x into 2 ** whole × [√½, √2).
    whole = builder.ashr(builder.sub(bits, root_half), _INTS(23))
    mantissa = builder.bitcast(builder.sub(bits, builder.shl(whole, _INTS(23))), _FLOATS)
    ratio = emit.math("fdiv", emit.math("fsub", mantissa, 1), emit.math("fadd", mantissa, 1))
    series = emit.polynomial(emit.math("fmul", ratio, ratio), _LOG2_SERIES)
    log2 = emit.fma(series, ratio, builder.sitofp(whole, _FLOATS))
    return emit.exp2(log2, exponent, _EXP2_CLOSE)


@_primitive(_LANES)
def total(emit: _Emitter, value: Lanes) -> Lanes:
    """The sum of the lanes, in every lane."""
    return emit.totals([value])


def _color_type(*kinds: Any) -> Any:
    """The type of a colour. The primitive's last argument, a constant, counts its channels."""
    return types.UniTuple(_LANES, kinds[-1].literal_value)


def _same_type(*kinds: Any) -> Any:
    return kinds[0]


@_primitive(_color_type)
def zero_color(emit: _Emitter, channels: Any) -> Color:
    # This aligns the stack, so that vectors spilled from registers do not straddle cache lines.
    slot = cgutils.alloca_once(emit.builder, _FLOATS)
    slot.align = 64
    emit.builder.asm(ir.FunctionType(ir.VoidType(), [slot.type]), "", "r", [slot], True)
    return [emit.splat(0)] * channels.constant


@_primitive(_color_type)
def load_color(emit: _Emitter, planes: Any, index: Any, plane: Any, channels: Any) -> Color:
    """The colours of WIDTH pixels in a row. Channels lie `plane` apart."""
    return [emit.load(planes, at) for at in emit.channel_indices(index, plane, channels.constant)]


@_primitive(_color_type)
def splat_color(emit: _Emitter, planes: Any, index: Any, plane: Any, channels: Any) -> Color:
    """One pixel's colour in every lane."""
    indices = emit.channel_indices(index, plane, channels.constant)
    return [emit.splat_at(planes, at) for at in indices]


@_primitive(types.none)
def store_color(
    emit: _Emitter, planes: Any, index: Any, plane: Any, color: Color, count: Any
) -> None:
    for at, value in zip(emit.channel_indices(index, plane, len(color)), color, strict=True):
        emit.store(planes, at, value, count)


@_primitive(lambda start, color, *_: types.Tuple([_LANES, color]))
def compare(emit: _Emitter, start: Lanes, color: Color, planes: Any, index: Any, plane: Any) -> Any:
    """(start + |offset|², offset), where offset is `load_color(planes, index, plane)` - `color`.

    Each channel is finished before the next is loaded, so that many channels need few registers.
    """
    offset: list[Any] = []

    def subtract() -> Iterator[Any]:
        for at, own in zip(emit.channel_indices(index, plane, len(color)), color, strict=True):
            offset.append(emit.math("fsub", emit.load(planes, at), own))
            yield offset[-1]

    return [
        emit.add_squares(start, subtract(), len(color)),
        cgutils.pack_array(emit.builder, offset),
    ]


@_primitive(_same_type)
def add_weighted(emit: _Emitter, color: Color, weight: Lanes, other: Color) -> Color:
    """color + weight * other"""
    return [emit.fma(weight, term, start) for start, term in zip(color, other, strict=True)]


@_primitive(_LANES)
def add_squares(emit: _Emitter, start: Lanes, color: Color) -> Lanes:
    """start + |color|²"""
    return emit.add_squares(start, color, len(color))


@_primitive(_same_type)
def totals(emit: _Emitter, values: Color) -> Color:
    """The `total` of each of up to WIDTH members of a tuple, found faster than one by one."""
    sums = emit.totals(values)
    return [emit.shuffle(sums, [n] * WIDTH) for n in range(len(values))]


@_primitive(_LANES)
def load_totals(emit: _Emitter, array: Any, index: Any, stride: Any) -> Lanes:
    """Lane n is the `total` of the lanes stored at index + n × stride."""
    return emit.totals([emit.load(array, at) for at in emit.channel_indices(index, stride, WIDTH)])


@_primitive(_LANES)
def load_distances(emit: _Emitter, array: Any, index: Any, origin: Any) -> Lanes:
    """WIDTH 32-bit integers minus `origin`, as floats. The subtraction wraps around at 2 ** 32."""
    numbers = emit.builder.bitcast(emit.load(array, index), _INTS)
    distances = emit.builder.sub(numbers, emit.spread(emit.builder.trunc(origin, _I32)))
    return emit.builder.sitofp(distances, _FLOATS)


@_primitive(_same_type)
def add_byte_products(
    emit: _Emitter, sums: Color, values: Color, weights: Any, index: Any
) -> Color:
    """To each integer of `sums`, add all the unsigned bytes of `values` times signed weights.

    From `index` on, `weights` holds a 32-bit word of four weights for each sum and each value. Any
    sum of the products of bytes 0 and 1, or of those of bytes 2 and 3, must fit 16 bits. Then all
    processors give the exact result.
    """
    builder, results = emit.builder, []
    places = emit.channel_indices(index, index.type(1), len(sums) * len(values))
    words = (emit.spread(builder.load(builder.gep(weights, [at]))) for at in places)
    for total in sums:
        factors = [(builder.bitcast(value, _INTS), next(words)) for value in values]
        results.append(emit.add_byte_products(builder.bitcast(total, _INTS), factors))
    return [builder.bitcast(result, _FLOATS) for result in results]


@_primitive(_LANES)
def from_integers(emit: _Emitter, integers: Lanes) -> Lanes:
    return emit.builder.sitofp(emit.builder.bitcast(integers, _INTS), _FLOATS)


@_primitive(_LANES)
def from_byte(emit: _Emitter, words: Lanes, place: Any) -> Lanes:
    """The unsigned byte at a place from 0 to 3."""
    builder = emit.builder
    shift = builder.mul(emit.spread(builder.trunc(place, _I32)), _INTS(8))
    shifted = builder.lshr(builder.bitcast(words, _INTS), shift)
    return builder.sitofp(builder.and_(shifted, _INTS(255)), _FLOATS)


@_primitive(_LANES)
def push_byte(emit: _Emitter, words: Lanes, value: Lanes) -> Lanes:
    """Shift out each lane's lowest byte. The highest becomes floor(`value`), clipped to a byte."""
    builder = emit.builder
    for symbol, limit in ((">", 0), ("<", 255)):
        value = builder.select(emit.compare(symbol, value, limit), value, emit.splat(limit))
    rest = builder.lshr(builder.bitcast(words, _INTS), _INTS(8))
    last = builder.shl(builder.fptosi(value, _INTS), _INTS(24))
    return builder.bitcast(builder.or_(rest, last), _FLOATS)


@_primitive(_LANES)
def doubled(emit: _Emitter, value: Lanes) -> Lanes:
    """Each lane of the first half, twice."""
    return emit.shuffle(value, [lane // 2 for lane in range(WIDTH)])


@_primitive(types.none)
def prefetch(emit: _Emitter, array: Any, index: Any) -> None:
    """Start fetching one element of a contiguous array into the processor's cache."""
    address = emit.builder.bitcast(emit.builder.gep(array, [index]), cgutils.voidptr_t)
    emit.call("prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))


@_primitive(types.none)
def never_inline(emit: _Emitter) -> None:
    """The helper that calls this is not inlined, so its loops have all registers to themselves."""
    attributes = emit.builder.function.attributes
    attributes.discard("alwaysinline")
    attributes.add("noinline")
