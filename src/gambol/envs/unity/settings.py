"""How to reach Unity."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class UnitySettings:
    """Fields mean the same as the config's `unity` and `env` keys of those names.

    Attributes:
        executable: the build, or None for the Editor.
        port: the first player's. Each further one takes the next.
        logs: the folder for the players' logs.
    """

    executable: Path | None
    port: int
    logs: Path
    players: int = 1
    first_worker: int = 0
    address: str | None = None
    args: Sequence[str] = ()
    num_areas: int = 1
    no_graphics: bool = False
    no_graphics_monitor: bool = False
    width: int = 84
    height: int = 84
    quality_level: int = 5
    time_scale: float = 20.0
    target_frame_rate: int = -1
    capture_frame_rate: int = 60
    timeout: float | None = None
    max_restarts: int | None = 10
    restart_burst: int | None = 1
    restart_period: float = 60.0
    stepping: Literal["lock_step", "first_ready"] = "lock_step"
    float_order: Literal["auto", "hwc", "chw"] = "auto"
