"""The sizes that vector instructions count in."""

BLOCK_BYTES = 32
BLOCK = 8  # 32-bit elements in a block
LANES = 64  # 32-bit elements in a repeat, or in a register
FRACTAL = 16  # columns in one fractal of the NZ layout
MAX_REPEATS = 255
MAX_PITCH = 255 * BLOCK  # the longest repeat stride, in 32-bit elements


def ceil_div(count: int, unit: int) -> int:
    return -(-count // unit)


def round_up(count: int, unit: int) -> int:
    return ceil_div(count, unit) * unit


def runs(total: int, longest: int) -> list[tuple[int, int]]:
    """Cut 0..total into (start, length) pieces of at most `longest`."""
    return [(start, min(longest, total - start)) for start in range(0, total, longest)]
