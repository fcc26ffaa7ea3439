"""Settings for Godot games."""

from typing import Annotated

from pydantic import Field

from gambol.config.fields import Count, Section, setting
from gambol.config.unity import Port


class GodotConfig(Section):
    executable: str | None = setting(
        None, "The engine, for a project's folder or a `.pck`. `null` is the `GODOT` variable, or else the PATH's."
    )
    scene: str | None = setting(
        None, "The scene to start a project with, such as `res://train.tscn`. `null` is its main one."
    )
    args: tuple[str, ...] = setting((), "Further command-line arguments for the game.")
    port: Port | None = setting(
        None, "The first game's. Each further one takes the next. `null` is 11008 for the editor, and otherwise any."
    )
    no_graphics: bool = setting(False, "Run games headless, which is much faster. Cameras then cannot see.")
    speed_up: Annotated[float, Field(ge=0.05, le=1000)] | None = setting(
        None, "Physics ticks for each of a normal game's. `null` is the plug-in's own setting, or 20 for our add-on."
    )
    real_time: bool = setting(
        False, "Keep to the clock, times `speed_up`. Otherwise a launched game waits for nothing."
    )
    action_repeat: Count | None = setting(
        None, "Physics ticks from one decision to the next. `null` is the game's own."
    )
    time_limit: Count | None = setting(
        None, "For the plug-in: an episode that ends after so many decisions was cut short, and did not fail."
    )
