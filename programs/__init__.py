"""The built-in operators, each as a program over a whole array. `programs.tiles` has them for use inside a kernel."""

from aicore_sim.programs import tiles
from aicore_sim.programs.operators.abs_extend import abs_extend
from aicore_sim.programs.operators.argmax import argmax
from aicore_sim.programs.operators.atanh import atanh
from aicore_sim.programs.operators.logsoftmax import logsoftmax
from aicore_sim.programs.operators.softmax import softmax

__all__ = ["abs_extend", "argmax", "atanh", "logsoftmax", "softmax", "tiles"]
