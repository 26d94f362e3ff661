"""The vendor's C API (``asc_add``, ``asc_copy_gm2ub``, ...): further spellings of the calls that are declared already.

include/c_api/asc_simd.h holds its types, and the functions that need nothing from Python.
"""
