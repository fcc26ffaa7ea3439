"""Settings for Unity players."""

from typing import Annotated, Literal

from pydantic import Field

from gambol.config.fields import Copies, Count, Integer, Natural, Positive, Section, setting

Port = Annotated[Count, Field(le=65_535)]


class UnityConfig(Section):
    args: tuple[str, ...] = setting((), "Further command-line arguments for the build.")
    base_port: Port = setting(5005, "The first build's port. Each further one takes the next.")
    editor_port: Port = setting(5004, "The Editor's port, as in Unity's project settings.")
    address: str | None = setting(None, "An address to listen on instead of loopback. There is no authentication.")
    num_areas: Copies = setting(1, "Copies that the scene's training-area replicator should make.")
    no_graphics: bool = setting(False, "Run builds without rendering. Cameras then see nothing.")
    no_graphics_monitor: bool = setting(False, "Render only the first build.")
    width: Integer = setting(84, "Window width.")
    height: Integer = setting(84, "Window height.")
    quality_level: Integer = setting(5, "Unity's quality level.")
    time_scale: Positive = setting(20.0, "Unity's time scale.")
    target_frame_rate: Integer = setting(-1, "Unity's target frame rate.")
    capture_frame_rate: Integer = setting(60, "Unity's capture frame rate.")
    restart_burst: Natural | None = setting(1, "Restarts allowed for each build in any period. `null` is unlimited.")
    restart_period: Positive = setting(60.0, "That period, in seconds.")
    stepping: Literal["lock_step", "first_ready"] = setting(
        "lock_step", "Wait for every player on each tick, or act for those that are ready, which does not repeat."
    )
    float_order: Literal["auto", "hwc", "chw"] = setting("auto", "The order of uncompressed image and grid values.")
    check_model: bool = setting(True, "Refuse to train an encoder of your own that the game's package could not run.")
    side_channels: tuple[str, ...] = setting((), "`module:Class` names of side channels to create.")
