"""The forms that a policy can be exported in."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gambol.config.schema import ModelFormat
from gambol.exporters.gdscript.ops import Inexpressible
from gambol.exporters.gdscript.script import export_script
from gambol.exporters.godot_onnx import export_for_plug_in
from gambol.exporters.model import export_policy
from gambol.policy.policy import Policy


class Format(NamedTuple):
    name: ModelFormat
    suffix: str
    write: Callable[[Policy], bytes]

    def export(self, policy: Policy) -> bytes:
        try:
            return self.write(policy.without_critic_only())
        except Inexpressible as error:
            raise Inexpressible(
                f"{policy.name!r} cannot be exported as {self.name}, which cannot hold {error}. Train it without that, "
                "or use another format."
            ) from None

    def beside(self, model: Path) -> Path:
        """The file that goes with this `.onnx` one."""
        return model.with_name(model.stem + self.suffix)


ONNX = Format("onnx", ".onnx", export_policy)
FORMATS: dict[str, Format] = {
    each.name: each
    for each in (
        ONNX,
        Format("gdscript", ".gd", export_script),
        Format("godot-onnx", ".godot.onnx", export_for_plug_in),
    )
}
