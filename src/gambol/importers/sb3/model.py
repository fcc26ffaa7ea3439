"""A trained model: its archive with what lies beside it, and the settings that it needs here."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from gambol.config.fields import merged
from gambol.config.layers import Layer, Origin
from gambol.config.nodes import Node, Writer
from gambol.config.zoo.dialect import translate_entry, translate_surroundings
from gambol.config.zoo.entry import Entry
from gambol.config.zoo.policy import ACTIVATIONS
from gambol.core.errors import InputError
from gambol.core.pictures import uint8_layout
from gambol.importers.sb3.archive import Archive
from gambol.importers.sb3.hyperparameters import read_hyperparameters
from gambol.importers.sb3.networks import cnn_of, has_own_extractor, read_networks
from gambol.importers.sb3.pickles import PickleError
from gambol.importers.sb3.statistics import statistics_for
from gambol.importers.sb3.zoo_folder import find_zoo_folder

_LARGEST_LIMIT = float(np.finfo(np.float32).max)
_SMALLEST_FLOOR = 1e-12


class Sb3Model:
    """`vec_normalize` is the setting of that name.

    Attributes:
        layer: its algorithm, networks and training settings.
    """

    spec = None  # As `LoadedWeights` has it, for weights that surgery does not apply to.

    def __init__(self, path: Path, vec_normalize: str | None = None) -> None:
        self.label = str(path)
        with self._reading():
            self.archive = archive = Archive(path)
            self.zoo = find_zoo_folder(path)
            self.networks = read_networks(archive)
            self.statistics, doubt = statistics_for(archive, self.zoo, vec_normalize)
            self.temperature = archive.tensors("pytorch_variables.pth").get("log_ent_coef")
            if self.temperature is not None and self.temperature.size != 1:
                raise PickleError("its entropy coefficient is not one number")
            self.observations, self.actions = archive.observations, archive.actions
            self.layer = self._layer()
        self.layer.warnings.extend([doubt] if doubt else [])

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except PickleError as error:
            raise InputError(f"{self.label} cannot be read: {error}. Save the model again.") from None

    def _layer(self) -> Layer:
        algo = self.archive.algo
        hyperparameters = read_hyperparameters(self.archive, self.zoo)
        entry = Entry(Node.of(Layer(hyperparameters.entry, {(): Origin(self.label, "model")})), Writer())
        entry.set("algo", algo)
        translate_entry(algo, entry, None)
        layer = entry.out.layer
        layer.warnings.clear()  # They are about keys that SB3 filled in by itself.
        if hyperparameters.unread:
            layer.warnings.append(f"Not carried from {self.label}: {'; '.join(hyperparameters.unread)}.")
        network = self.networks.settings | self._activation()
        if has_own_extractor(self.archive):
            del layer.data["network"]["image_encoder"]
        if algo == "ars" and not isinstance(self.actions, spaces.Box):
            network["squash"] = False
        own = {"network": network, "learner": hyperparameters.learner, "env": self._seeing()}
        layer.data = merged(merged(layer.data, own), self._normalizing())
        return layer

    def _activation(self) -> dict[str, str]:
        if "activation_fn" not in self.archive.options:
            return {"activation": "tanh" if self.archive.algo in ("ppo", "a2c", "trpo") else "relu"}
        module, _, name = str(self.archive.options["activation_fn"]).rpartition(".")
        if not module.startswith("torch.nn.") or name not in ACTIVATIONS:
            raise InputError(
                f"{self.label} has the activation {name or module}, and Gambol has {', '.join(ACTIVATIONS)}. Train it "
                "anew, or clone a recording of it."
            )
        return {"activation": ACTIVATIONS[name]}

    def _seeing(self) -> dict[str, Any]:
        """SB3's own rule for what is a picture, and whatever else its CNN was given."""
        extractor = self.networks.actor.extractor
        others = [key for key, each in self.observations.items() if not uint8_layout(each) and cnn_of(extractor, key)]
        return {"pictures": "uint8", "observations": dict.fromkeys(others, "channels_first")}

    def _normalizing(self) -> dict[str, Any]:
        statistics, settings = self.statistics, dict[str, Any]()
        if statistics and statistics.observations:
            settings["network"] = {
                "normalize": True,
                "normalize_limit": min(statistics.observation_limit, _LARGEST_LIMIT),
                "normalize_floor": max(math.sqrt(statistics.epsilon), _SMALLEST_FLOOR),
            }
            if statistics.observations.keys() < self.observations.keys():
                settings["network"]["normalize_sensors"] = list(statistics.observations)
        if statistics and statistics.returns and self.archive.algo != "ars":
            limit = min(statistics.reward_limit, _LARGEST_LIMIT)
            settings["rewards"] = {"extrinsic": {"normalize": True, "normalize_limit": limit}}
        return settings

    def surroundings(self, *, with_wrappers: bool) -> Layer:
        """The task, its arguments, its wrappers and its stack of frames, if the Zoo saved them."""
        if not self.zoo:
            return Layer({})
        saved, arguments, place = self.zoo.hyperparameters, self.zoo.arguments, str(self.zoo.path / "config.yml")
        if with_wrappers and saved.get("vec_env_wrapper"):
            raise InputError(f"{place} has a vec_env_wrapper, which Gambol cannot apply. State env.wrappers yourself.")
        keys = ("frame_stack", "env_kwargs", *["env_wrapper"] * with_wrappers)
        stated = {key: saved[key] for key in keys if saved.get(key)}
        if arguments.get("env_kwargs"):
            stated["env_kwargs"] = arguments["env_kwargs"]
        entry = Entry(Node.of(Layer(stated, {(): Origin(place, "config")})), Writer())
        translate_surroundings(entry)
        layer = entry.out.layer
        for wrapper in layer.data.get("env", {}).get("wrappers", ()):
            package, _, name = wrapper["id"].rpartition(".")
            if package not in ("", "gymnasium.wrappers") or not name.isidentifier():
                raise InputError(
                    f"{place} names the wrapper {wrapper['id']}, and no code that a model's files name is run. If you "
                    f'trust it, list the wrappers yourself: --set "env.wrappers=[{wrapper["id"]}]"'
                )
        return layer
