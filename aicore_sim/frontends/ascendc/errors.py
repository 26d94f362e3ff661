"""What can go wrong before, or outside, a launch."""

from aicore_sim.record.sites import Location


class BuildError(ValueError):
    """The source does not compile, or the compiler is missing."""


class UnsupportedSource(BuildError):
    """The source uses something that is not modelled."""

    def __init__(self, headline: str, location: Location) -> None:
        super().__init__(headline, location)
        self.headline = headline
        self.location = location

    def __str__(self) -> str:
        return f"{self.location[0]}:{self.location[1]}: {self.headline}"


class HostError(RuntimeError):
    """A program's host code crashed, hung or misused device memory."""
