"""For stand-ins that take steps of their own: our cycles over the vendor's, on arch 2201 and on 3510.

docs/library.md gives the method. 0 means that the architecture lacks the function.
"""

RATIOS: dict[str, tuple[float, float]] = {
    "Acos": (0.65, 0.79), "Acosh": (0.97, 1.4), "AdjustSoftMaxRes": (0.71, 0.52), "Arange": (0.21, 2.2),
    "AscendAntiQuant": (1, 1.6), "AscendDequant": (0.75, 1.4), "AscendQuant": (0.9, 1.7), "Asin": (0.81, 1),
    "Asinh": (1.1, 1.4), "Atan": (0.5, 0.52), "Axpy": (1, 0.86), "BitwiseAnd": (0, 0.87), "BitwiseNot": (0, 0.88),
    "BitwiseOr": (0, 0.87), "BitwiseXor": (0, 0.87), "Ceil": (0.79, 0.99), "Clamp": (1, 1), "Cos": (0.83, 0.8),
    "Cosh": (1.1, 1), "CumSum": (1.7, 10), "Erfc": (0.85, 1.2), "Exp": (0.04, 0.09), "Floor": (1, 0.97), "Fma": (0, 1),
    "Fmod": (1, 0.27), "Frac": (0.99, 0.99), "IsFinite": (0, 0.73), "IsInf": (0, 1), "IsNan": (0, 0.99), "Log": (1, 1),
    "Log10": (1, 1), "Log2": (1, 1), "LogicalAnd": (0, 0.66), "LogicalAnds": (0, 0.71), "LogicalNot": (0, 0.5),
    "LogicalOr": (0, 0.66), "LogicalOrs": (0, 0.71), "LogicalXor": (0, 0.66), "Power": (1.4, 1.2), "ReGlu": (1, 1),
    "Rint": (0, 0.97), "Round": (1, 0.99), "Select": (1, 2.1), "Sign": (0.83, 2.3), "SimpleSoftMax": (0.6, 1.8),
    "Sin": (1, 1), "Sinh": (0.96, 1), "SoftmaxFlashV2": (0.92, 2.2), "SoftmaxGrad": (0.54, 1.5), "Sort": (0, 0.8),
    "Tan": (1.6, 1.8), "Trunc": (0.79, 0.97), "WelfordFinalize": (1.6, 8), "WelfordUpdate": (0.97, 2.2),
    "Where": (0, 0.8), "Xor": (0.92, 3),
}  # fmt: skip
