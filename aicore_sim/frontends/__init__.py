"""Front ends: run pyasc scripts and Ascend C source."""
