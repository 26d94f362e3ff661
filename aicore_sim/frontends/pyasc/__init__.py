"""Run a Python script written for pyasc, the vendor's Python front end."""

from aicore_sim.frontends.pyasc.script import run_script

__all__ = ["run_script"]
