"""``python -m aicore_sim`` is the ``aicore-sim`` command."""

from aicore_sim.cli.main import main

if __name__ == "__main__":
    main()
