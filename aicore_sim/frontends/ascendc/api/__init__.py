"""The Python ends of hand-written C++. Each module lists them in ``HOOKS``, by the key that its header sends.

A hook takes the `CoreLink` first.
"""
