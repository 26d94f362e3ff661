"""The sizes that vector instructions count in."""

BLOCK_BYTES = 32
BLOCK_FLOATS = 8  # 32-bit elements in a block
LANES = 64  # 32-bit elements in a repeat, or in a register
FRACTAL = 16  # columns in one fractal of the NZ layout
MAX_REPEATS = 255
EVERY_ELEMENT = 7  # the pattern with which GatherMask only closes up rows
MAX_PITCH = 255 * BLOCK_FLOATS  # the longest repeat stride, in 32-bit elements


def ceil_div(count: int, unit: int) -> int:
    return -(-count // unit)


def round_up(count: int, unit: int) -> int:
    return ceil_div(count, unit) * unit


def runs(total: int, longest: int) -> list[tuple[int, int]]:
    """Cut 0..total into (start, length) pieces of at most `longest`."""
    return [(start, min(longest, total - start)) for start in range(0, total, longest)]


def power_below(count: int) -> int:
    """The greatest power of two that is at most `count`."""
    return 1 << max(count.bit_length() - 1, 0)


def leading_bits(columns: int, pitch: int, rows: int) -> list[int]:
    """The low and high words of a mask that takes the first `columns` lanes of each of a repeat's `rows`."""
    bits = sum(((1 << columns) - 1) << (pitch * row) for row in range(rows))
    return [bits % (1 << 64), bits >> 64]
