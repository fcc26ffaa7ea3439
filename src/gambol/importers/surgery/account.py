"""Telling the user what surgery kept, grew and dropped."""

import re
from dataclasses import dataclass, field

from gambol.core.ranges import name_indices
from gambol.core.types import State
from gambol.importers.surgery.actions import ActionMatch
from gambol.importers.surgery.networks import Carried
from gambol.importers.surgery.operation import Surgery
from gambol.importers.surgery.sensors import Match


@dataclass
class Account:
    kept: list[str] = field(default_factory=list)
    grown: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        lists = {"Kept": self.kept, "Grown": self.grown, "Dropped": self.dropped}
        lines = [f"  {title}: {'; '.join(items) or 'nothing'}." for title, items in lists.items()]
        if self.guessed:
            lines.append(f"  Guessed from shapes: {'; '.join(self.guessed)}. If not, say so in transfer.sensors.")
        return "\n".join(lines)


def account_of(surgery: Surgery, actor: Carried, critic: Carried | None, *, has_critic: bool) -> Account:
    account = Account()
    _sensors(account, surgery)
    _actions(account, surgery.change.actions)
    _layers(account, surgery.offer.networks["actor"], actor)
    if critic:
        account.kept.append("the critic")
    elif has_critic:
        had_one = surgery.offer.networks.get("critic")
        account.dropped.append(f"the critic, which starts afresh{', since its form differs' if had_one else ''}")
    _normalizers(account, surgery)
    return account


def _sensors(account: Account, surgery: Surgery) -> None:
    for sensor in surgery.sensors:
        if match := surgery.matches.get(sensor.number):
            _sensor(account, match)
            was_unseen = match.old.number in surgery.old_view.critic_only
            if sensor.number in surgery.policy.view.critic_only and not was_unseen:
                account.dropped.append(f"the actor's weights for {sensor.name!r}, which only the critic sees now")
            elif was_unseen and sensor.number in surgery.policy.view.for_actor:
                account.grown.append(f"the actor, which now sees {sensor.name!r} at zero weight")
            if _is_guess(match, surgery):
                account.guessed.append(f"{sensor.name!r} was {match.old.name!r}")
        elif sensor.seen.kind == "entities" and "encoder.attention.query.bias" in surgery.offer.networks["actor"]:
            account.grown.append(f"the new sensor {sensor.name!r}, whose entities join the others' at once")
        else:
            account.grown.append(f"the new sensor {sensor.name!r}, at zero weight")
    continued = {match.old.number for match in surgery.matches.values()}
    hint = " (if it was only renamed, say so in transfer.sensors)" * (len(continued) < len(surgery.sensors))
    account.dropped += [f"sensor {each.name!r}{hint}" for each in surgery.old_sensors if each.number not in continued]


def _is_guess(match: Match, surgery: Surgery) -> bool:
    if len(surgery.sensors) == 1 or any(map(match.new.is_called, surgery.renamed)):
        return False
    if match.old.seen.name:
        return match.old.plain_name != match.new.plain_name
    has_twin = sum(each.seen.shape == match.old.seen.shape for each in surgery.sensors) > 1
    return has_twin and len(surgery.sensors) != len(surgery.old_sensors)


def _sensor(account: Account, match: Match) -> None:
    old, new, slots = match
    name = f"sensor {new.name!r}" + f" (was {old.name!r})" * (old.plain_name != new.plain_name)
    noun = "channel" if len(new.seen.shape) == 3 else "slot"
    if slots.added:
        added = name_indices(noun, slots.added)
        account.grown.append(f"{name} from {old.width} to {new.width}, with {added} new at zero weight")
    else:
        account.kept.append(name)
    if slots.removed:
        account.dropped.append(f"old {name_indices(noun, slots.removed)} of {name}")
    if old.frames != new.frames:
        place = account.grown if new.frames > old.frames else account.dropped
        place.append(f"the stack of {name}, from {old.frames} to {new.frames}")


def _actions(account: Account, match: ActionMatch) -> None:
    for noun, axis in (("continuous action", match.continuous), ("branch", match.branches)):
        if kept := set(range(len(axis.sources))) - set(axis.added):
            account.kept.append(name_indices(noun, kept))
        if axis.added:
            start = "in the middle of the range" if axis is match.continuous else "with choice 0"
            account.grown.append(f"{name_indices(noun, axis.added)}, starting {start}")
        if axis.removed:
            account.dropped.append(f"old {name_indices(noun, axis.removed)}")
    for branch, source in enumerate(match.branches.sources.tolist()):
        size = match.new.branches[branch]
        old_size = size if source < 0 else match.old.branches[source]
        if size != old_size:
            choices = name_indices("choice", range(min(size, old_size), max(size, old_size)))
            (account.grown if size > old_size else account.dropped).append(f"{choices} of branch {branch}")
    for index, source in enumerate(match.continuous.sources.tolist()):
        bounds = match.new.low[index], match.new.high[index]
        if source >= 0 and bounds != (match.old.low[source], match.old.high[source]):
            account.dropped.append(f"the range of continuous action {index}, so its outputs are stretched to the new")


def _widths(weights: State) -> list[int]:
    return [len(values) for name, values in sorted(weights.items()) if re.fullmatch(r"(hidden\.\d+|hyper)\.bias", name)]


def _layers(account: Account, old: State, actor: Carried) -> None:
    before, after = _widths(old), _widths(actor.weights)
    if before == after:
        account.kept += [f"hidden layers {after}"] * bool(after)
    elif len(before) == len(after) and all(was <= now for was, now in zip(before, after, strict=True)):
        account.grown.append(f"hidden layers from {before} to {after}")
    else:
        account.dropped.append(f"part of the hidden layers {before}, now {after}, so it will not act as before")
    was, now = (len(weights.get("lstm.bias_hh", ())) // 2 for weights in (old, actor.weights))
    if now > was:
        account.grown.append(f"memory from {was} to {now}" if was else "memory, which passes the old outputs through")
    elif now < was:
        account.dropped.append(f"memory from {was} to {now}, so it will not act as before")
    elif now:
        account.kept.append("memory")
    if "head.weight" in actor.fresh:
        account.dropped.append("the last layer, which starts afresh")
    if unfitting := sorted(name for name in actor.fresh if name in old and name.startswith("encoder.module")):
        account.dropped.append(f"{', '.join(unfitting)}, whose shapes differ")


def _normalizers(account: Account, surgery: Surgery) -> None:
    vectors = [match for match in surgery.matches.values() if match.new.seen.kind == "vector"]
    had = any(str(match.old.number) in surgery.offer.normalizers for match in vectors)
    if had and surgery.policy.normalizers:
        account.kept.append("the normaliser")
    elif had or (vectors and surgery.policy.normalizers):
        account.dropped.append(
            f"the scale of its inputs, since normalize was {str(had).lower()}, so it will not act as before"
        )
