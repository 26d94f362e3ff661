"""Transfers between global memory and the cores, which share L2 and HBM.

A transfer streams its requests at its core's own pace, unless a shared server is slower, and is complete one latency
after the last. Each server is a queue in which a transfer reserves its time when it starts, so nothing is stepped.
Every copy comes through here, so comparisons are written out: `max` and `min` take five times as long.
"""

from __future__ import annotations

import math
from collections.abc import Collection

from aicore_sim.chips import Chip
from aicore_sim.isa.memory import ALLOCATION_SHIFT, OFFSET_MASK
from aicore_sim.isa.work import ScalarWork, Transfer
from aicore_sim.machine.data_cache import DataCache
from aicore_sim.machine.l2 import L2, Lines
from aicore_sim.machine.shared_lines import Crowds, LineQueues
from aicore_sim.machine.startup import startup
from aicore_sim.machine.transfer_shape import TransferShape, shape_of
from aicore_sim.record.caches import Caches, Resident
from aicore_sim.record.cost import SHARED_BANDWIDTH


class _Server:
    """L2 or HBM."""

    __slots__ = ("_memory", "_per_byte", "_requesters", "_updated", "free", "load", "stretch")

    def __init__(self, chip: Chip, gb_per_second: float, stretch: float, cores: int) -> None:
        self._memory = max(chip["dma.load_window"], 1.0)
        self._per_byte = chip.clock_mhz / 1000 / gb_per_second
        self._requesters = 2 * cores
        self.stretch = stretch * (cores - 1) / cores  # of the latency, at full load; a core does not disturb itself
        self._updated = 0
        self.free = 0.0  # when its queue is empty
        self.load = 0.0  # the share of recent time that was asked of it

    def reserve(self, size: float, start: int) -> tuple[float, float]:
        """The time that this many bytes take alone, and in the queue as it stands. Arbitration is fair, so a small
        transfer waits at most for its turn among all pipes."""
        service = size * self._per_byte
        self.load = self.load * math.exp((self._updated - start) / self._memory) + service / self._memory
        self._updated = start
        self.free = free = (self.free if self.free > start else start) + service
        turn = service * self._requesters
        return service, free - start if free - start < turn else turn

    def wait(self, size: float, start: int, share: float) -> float:
        """The time spent behind a share of the queue, by a transfer that does not join it."""
        behind, turn = share * (self.free - start), size * self._per_byte * self._requesters
        return behind if behind < turn else turn


class MemorySystem:
    def __init__(self, chip: Chip, cores: int, caches: Caches, ideal: Collection[str] = ()) -> None:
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
        self._store_pace = self._request / chip["dma.store_port"]
        self._miss_paces = [
            max(self._hit_pace, self._miss_latency / _open_misses(chip, core, active)) for core in range(cores)
        ]
        self._setup = chip["dma.setup"]
        self._store_buffer = chip["dma.store_buffer"] / chip["dma.store_port"]
        self._shared_path = chip["dma.shared_path"]
        self._path_free = [0.0] * (2 * cores)  # when each pipe's data will have passed between the core and the network
        first_load = 0 if caches.state == "warm" else chip["dma.first_transfer"]
        self._first_transfer = round(first_load), round(first_load * chip["dma.first_store"])
        self._translation = round(chip["dma.translation"] * per_ns) if caches.state == "first" else 0
        self._page = max(1, int(chip["dma.page"] * (1 << 20)))
        self._translated: set[tuple[int, int]] = set()  # (core, page)
        self._in_flight = chip["dma.in_flight"]
        self._same_address = chip["dma.same_address"]
        self._blocking = chip["dma.blocking"]
        self._burst_overhead = chip["hbm.burst_overhead"]
        self._misaligned_overhead = chip["hbm.misaligned_overhead"]
        self._turnaround = chip["hbm.turnaround"]
        self._mixing_bytes = chip["hbm.mixing_window"]
        self.l2_bytes = int(chip["l2.size"] * (1 << 20))
        self._cache = L2(max(1, self.l2_bytes // self._line), chip["l2.spread"])
        for allocation, start, stop, dirty in caches.resident:
            self._cache.fill(allocation, start // self._line, -(-stop // self._line), dirty)
        self._data_caches = [DataCache(chip) for _ in range(cores)]
        self._l2 = _Server(chip, chip["l2.bandwidth"], chip["dma.hit_stretch"], active)
        self._hbm = _Server(chip, chip["hbm.bandwidth"], chip["dma.load_stretch"], active)
        self._recent_reads = 0.0
        self._shapes: dict[tuple[Transfer, int], TransferShape] = {}
        self._crowds = Crowds(2 * cores)
        self._lines = LineQueues(chip["l2.line_service"] * per_ns, startup(chip, cores, caches.state).spread)

    def transfer(self, core: int, work: Transfer, address: int, start: int) -> tuple[int, int, int]:
        """Call in order of ``start``. Returns when the pipe may start its next transfer, when this one is complete,
        and how many of its cycles were lost to other traffic."""
        key = (work, address % self._period)
        shape = self._shapes.get(key)
        if shape is None:
            shape = self._shapes[key] = shape_of(work, key[1], self._request, self._line)
        requests, size = shape.requests, shape.size
        miss_share, hbm_bytes = self._traffic(work, shape, address)

        pipe, busy_until = 2 * core + work.store, self._crowds.busy_until
        ready = start if busy_until[pipe] else start + self._first_transfer[work.store]
        if self._translation:
            ready += self._translate(core, address)
        latency, own, early = self._unshared(core, work, requests, miss_share, ready)
        streaming = own - early

        # A line that is fetched passes through L2 twice, and so does the operand of an atomic.
        passes = 1 if work.bypass_l2 else 1 + miss_share + (1 if work.atomic else 0)
        alone, queued = self._l2.reserve(passes * size, start)
        if miss_share:
            hbm_alone, hbm_queued = self._hbm.reserve(hbm_bytes, start)
            alone = hbm_alone if hbm_alone > alone else alone
        else:
            # Requests share one network, so those that L2 serves are still held up by the ones that wait for HBM.
            hbm_queued = self._hbm.wait(size, start, self._blocking)
            if hbm_bytes:
                self._hbm.reserve(hbm_bytes, start)
        queued = hbm_queued if hbm_queued > queued else queued
        answered = alone if alone > streaming else streaming
        undisturbed = ready + round(answered + latency)
        turn = 0.0  # of its first line
        if not self._alone:
            line, server = address // self._request, self._hbm if miss_share else self._l2
            others = self._crowds.arrive(pipe, line, requests, start) if requests > 1 else 0
            crowding = 1 + self._same_address * others
            answered = max(streaming * crowding, alone) if others else answered
            answered = queued if queued > answered else answered
            latency *= crowding + server.stretch * (server.load if server.load < 1 else 1.0)
            turn = self._lines.wait(line, start)
        end = busy_until[pipe] = ready + round((turn if turn > answered else answered) + latency)
        held, paced = own if own > answered else answered, latency / self._in_flight
        return ready + round(held if held > paced else paced), end, end - undisturbed

    def _unshared(
        self, core: int, work: Transfer, requests: int, miss_share: float, ready: int
    ) -> tuple[float, float, float]:
        """With no other core at work: the latency, the time to stream, and how much of that the latency hides."""
        passing = self._setup + requests * self._hit_pace  # between the core and the network
        early = 0.0
        if not work.store:
            latency = self._miss_latency if miss_share else self._hit_latency
            own = passing + requests * miss_share * (self._miss_paces[core] - self._hit_pace)
        elif work.bypass_l2:
            latency = self._miss_latency
            own = self._setup + requests * max(self._store_pace, self._miss_paces[core])
        else:  # it is acknowledged while its last bytes are still in the buffer
            latency, own = self._store_latency, self._setup + requests * self._store_pace
            if own > passing:
                early = self._store_buffer if self._store_buffer < own - passing else own - passing
        if self._shared_path:  # loads and stores take turns to pass
            pipe = 2 * core + work.store
            ahead = self._path_free[pipe ^ 1] - ready
            if ahead > 0:
                passing += self._shared_path * ahead
            self._path_free[pipe] = ready + passing
            if passing > own - early:
                early = own - passing if own > passing else 0.0
                own = passing + early
        return latency, own, early

    def scalar_access(self, core: int, work: ScalarWork, address: int, now: int) -> int:
        """Cycles that the scalar unit waits for L2 or HBM. Such accesses are too small to queue for bandwidth."""
        cache = self._data_caches[core]
        if work.action == "dcci":
            return round(self._store_latency) if cache.clean(address if work.size else None) else 0
        write = work.action != "gm_load"
        uncached = work.bypass_cache or work.action == "gm_atomic"
        fetches = 1 if uncached else cache.touch(address, work.size, write)
        if not fetches:
            return 0
        missed, _ = self._touch(address, ((0, 1, 1),), write)
        wait = 0 if self._alone else self._lines.wait(address // self._request, now)
        wait += self._translate(core, address) if self._translation else 0
        return round(wait + (self._miss_latency if missed else self._hit_latency) + (fetches - 1) * self._hit_latency)

    def resident(self) -> tuple[Resident, ...]:
        """What L2 holds now."""
        line = self._line
        return tuple(
            Resident(allocation, first * line, stop * line, dirty)
            for allocation, first, stop, dirty in self._cache.contents()
        )

    def _translate(self, core: int, address: int) -> int:
        """On a first launch, each core walks the page table the first time that it uses a page."""
        page = core, address // self._page
        if page in self._translated:
            return 0
        self._translated.add(page)
        return self._translation

    def _touch(self, address: int, lines: Lines, write: bool) -> tuple[int, float]:
        return self._cache.touch(address >> ALLOCATION_SHIFT, (address & OFFSET_MASK) // self._line, lines, write)

    def _traffic(self, work: Transfer, shape: TransferShape, address: int) -> tuple[float, float]:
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
        self._recent_reads = recent - mixed if recent - mixed < self._mixing_bytes else self._mixing_bytes
        return miss_share, read + written + overhead + mixed * self._turnaround


def _open_misses(chip: Chip, core: int, active: int) -> float:
    """The two vector cores of an AI core share one path, and a launch fills the first of each pair first."""
    pairs = -(-chip.cores // 2)
    lone = core < pairs and core + pairs >= active
    return chip["dma.open_misses"] * (1 + lone * chip["dma.lone_core"])
