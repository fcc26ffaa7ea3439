"""One behaviour's old weights and normalisers, fitted to a new policy and its critic."""

from dataclasses import replace

import numpy as np

from gambol.config.network import NetworkConfig
from gambol.config.transfer import TransferConfig
from gambol.core.errors import InputError
from gambol.core.specs import BehaviorSpec
from gambol.core.types import Array, State
from gambol.importers.surgery.actions import match_actions
from gambol.importers.surgery.axes import NEW, carried
from gambol.importers.surgery.encoders import Inputs
from gambol.importers.surgery.networks import Carried, Change, carry_actor, carry_critic, within
from gambol.importers.surgery.sensors import Match, Sensor, match_sensors, sensors_of
from gambol.importers.surgery.unnamed import assumed_network, assumed_sensors
from gambol.policy.agent_memory import View
from gambol.policy.policy import Policy
from gambol.storage.loading import LoadedWeights


class Surgery:
    """It changes nothing: its methods return new states.

    Attributes:
        matches: for each of the world's sensors that continues an old one, by its index.
    """

    def __init__(self, offer: LoadedWeights, policy: Policy, config: TransferConfig) -> None:
        assert offer.spec
        self.offer, self.policy, self.renamed = offer, policy, config.sensors
        old_spec, old_config = _as_trained(offer, offer.spec, policy.spec)
        self.old_sensors, self.sensors = sensors_of(old_spec, old_config), sensors_of(policy.spec, policy.config)
        self.matches = match_sensors(self.old_sensors, self.sensors, config)
        if old_config.remembers_first != policy.config.remembers_first:
            raise InputError(
                f"{offer.label} and this run differ in whether an LSTM comes first, so its weights cannot carry over. "
                "Give this run that one's network.memory."
            )
        actions = match_actions(old_spec, policy.spec, config)
        self.old_view = View(old_spec, old_config)
        old_seen, seen = self.old_view.sensors, policy.view.sensors
        matches = dict(self.matches)
        for match in matches.values():
            if not match.old.seen.name:
                old_seen[match.old.number] = replace(match.old.seen, goal=match.new.seen.goal)
        if old_config.previous_action and policy.config.previous_action:
            was, now = (Sensor(len(each) - 1, each[-1], 1) for each in (old_seen, seen))
            matches[now.number] = Match(was, now, actions.continuous.then(actions.choices))
        inputs = Inputs(old_seen, seen, matches)
        self.change = Change(inputs, actions, old_config, policy.config)
        self._of_actor = self.change._replace(inputs=inputs.within(self.old_view.for_actor, policy.view.for_actor))

    def networks(self, actor: State, critic: State) -> tuple[Carried, Carried | None]:
        """From their fresh weights. The critic is None if it cannot be carried."""
        old_actor, old_critic = self.offer.networks["actor"], self.offer.networks.get("critic", {})
        has_only_heads = old_critic.keys() == critic.keys() == {"head.weight", "head.bias"}
        if not (has_only_heads and self.policy.config.shared_critic):
            can_be_carried = critic and old_critic and not self.policy.config.shared_critic
            carried_critic = carry_critic(old_critic, critic, self.change) if can_be_carried else None
            return carry_actor(old_actor, actor, self._of_actor), carried_critic
        weights, fresh = carry_actor(old_actor | _as_value(old_critic), actor | _as_value(critic), self._of_actor)
        head = {f"head.{part}": values for part, values in within(weights, "value.").items()}
        own = Carried({name: weights[name] for name in actor}, [name for name in fresh if name in actor])
        return own, None if "value.weight" in fresh else Carried(head, [])

    def _old_normalizer(self, index: int) -> State | None:
        match = self.matches.get(index)
        old: State | None = self.offer.normalizers.get(str(match.old.number)) if match else None
        return old if match and old and len(old["mean"]) == match.flat_axis.old_size else None

    def normalizers(self, fresh: State) -> State:
        """A new slot starts as if it had a mean of 0 and a spread of 1."""
        normalizers = dict(fresh)
        for index, own in fresh.items():
            if old := self._old_normalizer(int(index)):
                axis, count = self.matches[int(index)].flat_axis, old["count"]
                mean = carried(old["mean"], np.zeros_like(own["mean"]), axis)
                squares = carried(old["squares"], np.full_like(own["squares"], count), axis)
                normalizers[index] = {"count": count, "mean": mean, "squares": squares}
        return normalizers

    def unmeasured_slots(self) -> dict[int, Array]:
        """By sensor, the new slots of each normaliser that was carried."""
        added = {
            index: self.matches[index].flat_axis.added
            for index in self.policy.normalizers
            if self._old_normalizer(index)
        }
        return {index: np.array(slots) for index, slots in added.items() if slots}

    def statistics(self) -> State:
        """For `Evidence.carried`: those of the newest frame of each vector that has new slots."""
        statistics = {}
        for index, match in self.matches.items():
            old, known = self.offer.normalizers.get(str(match.old.number)), self.offer.statistics.get(match.old.number)
            if old and old["count"]:
                known = old["mean"], np.sqrt(old["squares"] / old["count"])
            sources = match.slots.sources
            kept = sources[sources != NEW]
            if known and match.new.seen.kind == "vector" and 0 < len(kept) < len(sources):
                mean, std = (values[-match.old.width :][kept] for values in known)
                places = np.flatnonzero(sources != NEW)
                statistics[str(index)] = {"mean": mean, "std": std, "places": places, "width": len(sources)}
        return statistics


def _as_value(critic: State) -> State:
    return {f"value.{part}": values for part, values in within(critic, "head.").items()}


def _as_trained(offer: LoadedWeights, spec: BehaviorSpec, now: BehaviorSpec) -> tuple[BehaviorSpec, NetworkConfig]:
    if "hidden" in offer.settings:
        return spec, NetworkConfig.model_validate(offer.settings)
    actor = offer.networks["actor"]
    return replace(spec, sensors=spec.sensors or assumed_sensors(actor, now)), assumed_network(actor, offer.settings)
