"""Transfers between global memory and the cores, which share L2 and HBM.

A transfer streams its requests at its core's own pace, unless a shared server is slower, and is complete one latency
after the last. Each server is a queue in which a transfer reserves its time when it starts, so nothing is stepped.
"""

from __future__ import annotations

import math
from collections.abc import Collection

from aicore_sim.chips import Chip
from aicore_sim.isa.memory import ALLOCATION_SHIFT, OFFSET_MASK
from aicore_sim.isa.work import ScalarWork, Transfer
from aicore_sim.machine.data_cache import DataCache
from aicore_sim.machine.footprint import Footprint, footprint
from aicore_sim.machine.l2 import L2, Lines
from aicore_sim.record.cost import SHARED_BANDWIDTH

_LOAD_MEMORY = 4000.0  # cycles over which a server's load is averaged: a few large transfers
_MIXING_BYTES = 1 << 20  # a write is mixed with the reads that are at most this many bytes old


class _Server:
    """L2 or HBM."""

    __slots__ = ("_per_byte", "_requesters", "_updated", "free", "load")

    def __init__(self, bytes_per_cycle: float, requesters: int) -> None:
        self._per_byte = 1 / bytes_per_cycle
        self._requesters = requesters
        self._updated = 0
        self.free = 0.0  # when its queue is empty
        self.load = 0.0  # the share of recent time that was asked of it

    def reserve(self, size: float, start: int) -> tuple[float, float]:
        """The time that this many bytes take alone, and in the queue as it stands. Arbitration is fair, so a small
        transfer waits at most for its turn among all pipes."""
        service = size * self._per_byte
        self.load = self.load * math.exp((self._updated - start) / _LOAD_MEMORY) + service / _LOAD_MEMORY
        self._updated = start
        self.free = free = (self.free if self.free > start else start) + service
        turn = service * self._requesters
        return service, free - start if free - start < turn else turn

    def wait(self, size: float, start: int, share: float) -> float:
        """The time spent behind a share of the queue, by a transfer that does not join it."""
        return min(share * (self.free - start), size * self._per_byte * self._requesters)


class _Crowds:
    """Which pipes are at the same address, where their requests are served one at a time."""

    def __init__(self, pipes: int) -> None:
        self.busy_until = [0] * pipes
        self._last: list[tuple[int, Footprint] | None] = [None] * pipes
        self._pipes_at: dict[int, set[int]] = {}

    def arrive(self, pipe: int, place: int, shape: Footprint, start: int) -> int:
        """Move a pipe to the place where its next transfer begins, and count the others that it contends with."""
        others = 0
        last = self._last[pipe]
        self._last[pipe] = place, shape
        if last is not None:
            behind = self._pipes_at[last[0]]
            behind.remove(pipe)
            if not behind:
                del self._pipes_at[last[0]]
            elif last[0] != place and last[1].requests == shape.requests:
                # Cores that sweep memory together stay together: those that follow delay the leader as well.
                others = self._busy(behind, start)
        here = self._pipes_at.get(place)
        if here is None:
            self._pipes_at[place] = {pipe}
            return others
        others += self._busy(here, start)
        here.add(pipe)
        return others

    def _busy(self, pipes: set[int], now: int) -> int:
        return sum(self.busy_until[pipe] > now for pipe in pipes)


class MemorySystem:
    def __init__(self, chip: Chip, cores: int, ideal: Collection[str] = ()) -> None:
        per_ns = chip.clock_mhz / 1000
        active = min(cores, chip.cores)
        self._alone = SHARED_BANDWIDTH in ideal
        self._request = max(1, round(chip["dma.request_bytes"]))
        self._line = max(1, round(chip["l2.line"]))
        self._period = math.lcm(self._request, self._line)
        self._hit_latency = chip["dma.hit_latency"] * per_ns
        self._miss_latency = chip["dma.miss_latency"] * per_ns
        self._store_latency = chip["dma.store_latency"] * per_ns
        # Cycles for each request. Misses are bounded by how many a core may have open, over their latency.
        self._hit_pace = self._request / chip["dma.load_port"]
        self._miss_pace = max(self._hit_pace, self._miss_latency / chip["dma.open_misses"])
        self._store_pace = self._request / chip["dma.store_port"]
        self._first_transfer = round(chip["dma.first_transfer"])
        self._in_flight = chip["dma.in_flight"]
        self._load_stretch = chip["dma.load_stretch"] * (active - 1) / active  # a core does not disturb itself
        self._same_address = chip["dma.same_address"]
        self._blocking = chip["dma.blocking"]
        self._burst_overhead = chip["hbm.burst_overhead"]
        self._misaligned_overhead = chip["hbm.misaligned_overhead"]
        self._turnaround = chip["hbm.turnaround"]
        self._cache = L2(max(1, int(chip["l2.size"] * (1 << 20) / self._line)))
        self._data_caches = [DataCache(chip) for _ in range(cores)]
        self._l2 = _Server(chip["l2.bandwidth"] / per_ns, 2 * active)
        self._hbm = _Server(chip["hbm.bandwidth"] / per_ns, 2 * active)
        self._recent_reads = 0.0
        self._footprints: dict[tuple[Transfer, int], Footprint] = {}
        self._crowds = _Crowds(2 * cores)

    def transfer(self, core: int, work: Transfer, address: int, start: int) -> tuple[int, int, int]:
        """Call in order of ``start``. Returns when the pipe may start its next transfer, when this one is complete,
        and how many of its cycles were lost to other traffic."""
        key = (work, address % self._period)
        shape = self._footprints.get(key)
        if shape is None:
            shape = self._footprints[key] = footprint(work, key[1], self._request, self._line)
        miss_share, hbm_bytes = self._traffic(work, shape, address)

        if work.store and not work.bypass_l2:
            latency, pace = self._store_latency, self._store_pace
        elif work.store:
            latency, pace = self._miss_latency, max(self._store_pace, self._miss_pace)
        else:
            latency = self._miss_latency if miss_share else self._hit_latency
            pace = self._hit_pace + miss_share * (self._miss_pace - self._hit_pace)
        own = shape.requests * pace
        pipe = 2 * core + work.store
        # A pipe's first transfer also waits for its addresses to be translated.
        ready = start if self._crowds.busy_until[pipe] else start + self._first_transfer

        # A line that is fetched passes through L2 twice, and so does the operand of an atomic.
        passes = 1 if work.bypass_l2 else 1 + miss_share + bool(work.atomic)
        alone, queued = self._l2.reserve(passes * shape.size, start)
        if miss_share:
            hbm_alone, hbm_queued = self._hbm.reserve(hbm_bytes, start)
            alone, queued = max(alone, hbm_alone), max(queued, hbm_queued)
        else:
            # Requests share one network, so those that L2 serves are still held up by the ones that wait for HBM.
            queued = max(queued, self._hbm.wait(shape.size, start, self._blocking))
            if hbm_bytes:
                self._hbm.reserve(hbm_bytes, start)
        alone = max(own, alone)
        undisturbed = ready + round(alone + latency)
        streaming = alone
        if not self._alone:
            crowding = 1 + self._same_address * self._crowds.arrive(pipe, address // self._request, shape, start)
            streaming = max(own * crowding, alone, queued)
            latency *= crowding + self._load_stretch * min((self._hbm if miss_share else self._l2).load, 1.0)
        end = self._crowds.busy_until[pipe] = ready + round(streaming + latency)
        return ready + round(max(streaming, latency / self._in_flight)), end, end - undisturbed

    def scalar_access(self, core: int, work: ScalarWork, address: int) -> int:
        """Cycles that the scalar unit waits for L2 or HBM. Such accesses are too small to queue."""
        cache = self._data_caches[core]
        if work.action == "dcci":
            return round(self._store_latency) if cache.clean(address if work.size else None) else 0
        write = work.action != "gm_load"
        uncached = work.bypass_cache or work.action == "gm_atomic"
        fetches = 1 if uncached else cache.touch(address, work.size, write)
        if not fetches:
            return 0
        missed, _ = self._touch(address, ((0, 1, 1),), write)
        return round((self._miss_latency if missed else self._hit_latency) + (fetches - 1) * self._hit_latency)

    def _touch(self, address: int, lines: Lines, write: bool) -> tuple[int, float]:
        return self._cache.touch(address >> ALLOCATION_SHIFT, (address & OFFSET_MASK) // self._line, lines, write)

    def _traffic(self, work: Transfer, shape: Footprint, address: int) -> tuple[float, float]:
        """The share of a transfer that HBM must serve, and HBM's time for it and for its write-backs, as bytes."""
        if work.bypass_l2:
            miss_share = 1.0
            read, written = (0.0, float(shape.size)) if work.store else (float(shape.size), 0.0)
        else:
            missed, evicted = self._touch(address, shape.lines, work.store)
            if work.store and not work.atomic:
                missed = 0  # a plain store takes a line without fetching it
            miss_share, read, written = missed / shape.line_count, missed * self._line, evicted * self._line
        overhead = miss_share * (shape.pieces * self._burst_overhead + shape.straddlers * self._misaligned_overhead)
        recent = self._recent_reads + read
        mixed = written if written < recent else recent
        self._recent_reads = recent - mixed if recent - mixed < _MIXING_BYTES else _MIXING_BYTES
        return miss_share, read + written + overhead + mixed * self._turnaround
