"""Packages whose ids are known well enough to be written without them."""

import importlib
import re
from typing import NamedTuple

from gambol.core.errors import InputError


class Package(NamedTuple):
    """Importing its `modules`, and calling any `register` of the last, makes its ids known."""

    ids: str
    requirement: str
    modules: tuple[str, ...]
    register: str | None = None


_PACKAGES = (
    Package("Panda", "panda-gym", ("panda_gym",)),
    Package("Fetch", "gymnasium-robotics", ("gymnasium_robotics",)),
    Package("MiniGrid-|BabyAI-", "minigrid", ("minigrid",)),
    Package("MinAtar/", "minatar", ("minatar.gym",), "register_envs"),
    Package(r"ALE/|\w+NoFrameskip-v", "ale-py", ("ale_py",)),
    Package("dm_control/", "shimmy dm-control", ("dm_control", "shimmy")),
)
_registered: set[Package] = set()


def package_of(name: str) -> Package | None:
    return next((each for each in _PACKAGES if re.match(each.ids, name)), None)


def register_package_of(name: str) -> None:
    """If the id is of a known form."""
    package = package_of(name)
    if package is None or package in _registered:
        return
    try:
        *_, module = map(importlib.import_module, package.modules)
    except ImportError as error:
        raise InputError(
            f"{name} needs a package that is missing ({error}). Run: pip install {package.requirement}"
        ) from error
    if package.register:
        getattr(module, package.register)()
    _registered.add(package)
