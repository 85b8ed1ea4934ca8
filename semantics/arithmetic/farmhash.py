"""FarmHash's `Fingerprint64`, by which LSH_PROJECTION is defined."""

_MASK = 2**64 - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def fingerprint64(data: bytes) -> int:
    """The hash of four bytes or more, as a signed integer."""
    value = (_short(data) if len(data) <= 64 else _long(data)) & _MASK
    return value - (value >> 63 << 64)


def _word(data: bytes, start: int, size: int = 8) -> int:
    return int.from_bytes(data[start:][:size], "little")


def _rotated(value: int, bits: int) -> int:
    value &= _MASK
    return value >> bits | value << 64 - bits & _MASK


def _stirred(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _mixed(u: int, v: int, factor: int) -> int:
    return _stirred((v ^ _stirred((u ^ v) * factor)) * factor) * factor


def _short(data: bytes) -> int:
    size = len(data)
    factor = _K2 + 2 * size
    if size < 8:
        return _mixed(size + (_word(data, 0, 4) << 3), _word(data, -4, 4), factor)
    if size <= 16:
        a, b = _word(data, 0) + _K2, _word(data, -8)
        return _mixed(_rotated(b, 37) * factor + a, (_rotated(a, 25) + b) * factor, factor)
    a, b = _word(data, 0) * (_K1 if size <= 32 else _K2), _word(data, 8)
    c, d = _word(data, -8) * factor, _word(data, -16) * _K2
    y = _rotated(a + b, 43) + _rotated(c, 30) + d
    z = _mixed(y, a + _rotated(b + _K2, 18) + c, factor)
    if size <= 32:
        return z
    e, f = _word(data, 16) * factor, _word(data, 24)
    g, h = (y + _word(data, -32)) * factor, (z + _word(data, -24)) * factor
    return _mixed(_rotated(e + f, 43) + _rotated(g, 30) + h, e + _rotated(f + a, 18) + g, factor)


def _absorbed(half_block: bytes, a: int, b: int) -> tuple[int, int]:
    w, x, y, z = (_word(half_block, start) for start in range(0, 32, 8))
    a += w
    return (a + x + y + z) & _MASK, _rotated(b + a + z, 21) + _rotated(a + x + y, 44) + a & _MASK


def _long(data: bytes) -> int:
    """Blocks of 64 bytes. The last one ends with the data, and so may overlap the one before."""
    seed, whole = 81, (len(data) - 1) // 64
    x, y = seed * _K2 + _word(data, 0), seed * _K1 + 113
    z = _stirred(y * _K2 + 113) * _K2
    v = w = (0, 0)
    factor, weight = _K1, 1
    for number in range(whole + 1):
        block = data[64 * number :][:64]
        if number == whole:
            block, factor, weight = data[-64:], _K1 + ((z & 0xFF) << 1), 9
            first = w[0] + (len(data) - 1) % 64
            v = (v[0] + first, v[1])
            w = (first + v[0], w[1])
        x = _rotated(x + y + v[0] + _word(block, 8), 37) * factor ^ w[1] * weight
        y = _rotated(y + v[1] + _word(block, 48), 42) * factor + v[0] * weight + _word(block, 40)
        z = _rotated(z + w[0], 33) * factor
        v, w = (
            _absorbed(block[:32], v[1] * factor, x + w[0]),
            _absorbed(block[32:], z + w[1], y + _word(block, 16)),
        )
        x, z = z, x
    first = _mixed(v[0], w[0], factor) + _stirred(y) * _K0 + z
    return _mixed(first, _mixed(v[1], w[1], factor) + x, factor)
