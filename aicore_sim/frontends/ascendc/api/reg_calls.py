# TRANSITIONAL
OVERLOADS: tuple[()] = ()


def declarations(mentioned: set[str]) -> str:
    return ""
