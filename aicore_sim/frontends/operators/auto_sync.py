"""Whether an operator's own build lets the compiler add synchronisation."""

from __future__ import annotations

import contextlib
import json
import re

from aicore_sim.chips.text import decode_text
from aicore_sim.frontends.operators.folder import Folder

_TABLE = "scripts/kernel/binary_config/ascendc_config.json"  # of an operator library


def builds_with_auto_sync(folder: Folder, operator: str, soc: str) -> bool:
    """It is on, unless the CMake files, or else the repository's table, plainly turn it off for this chip."""
    text, settings = folder.build_text(), set()
    for call in re.findall(r"\badd_kernel_sources\s*\(([^)]*)\)", text):
        if "COMPUTE_UNITS" not in call or soc in call.split():
            settings.add(not re.search(r"\bAUTO_SYNC\s+(?i:false)\b", call))
    settings |= {word == "on" for word in re.findall(r"--cce-auto-sync=(on|off)", text)}
    for root in [] if settings else folder.roots():
        with contextlib.suppress(OSError, ValueError, TypeError, KeyError):  # no such table
            for row in json.loads(decode_text((root / _TABLE).read_bytes())):
                if row["name"] == operator and soc in row["compute_units"]:
                    setting = row.get("auto_sync", True)
                    settings.add(setting.get(soc, True) if isinstance(setting, dict) else setting)
    return settings != {False}
