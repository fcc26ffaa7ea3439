"""`gambol doctor`. It imports each library by itself, so that it still works when one is broken."""

import argparse
import importlib
import importlib.metadata
import json
import platform
import sys

from gambol.core.errors import GambolError
from gambol.core.version import VERSION

_LIBRARIES = {
    "torch": "torch",
    "numpy": "numpy",
    "gymnasium": "gymnasium",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "grpcio": "grpc",
    "protobuf": "google.protobuf",
    "pillow": "PIL.Image",
    "tensorboard": "tensorboard.compat.proto.event_pb2",
}


def run(arguments: argparse.Namespace) -> int:
    versions = {
        "gambol": VERSION,
        "python": f"{platform.python_version()} ({sys.executable})",
        "system": platform.platform(),
    }
    problems = []
    for package, module in _LIBRARIES.items():
        try:
            importlib.import_module(module)
            versions[package] = importlib.metadata.version(package)
        except Exception as error:  # A broken install raises anything, most often a missing DLL.
            runtime = " On Windows, also install Microsoft's Visual C++ Redistributable." if "DLL" in str(error) else ""
            problems.append(
                f"{package} does not load ({error}). Run: pip install --force-reinstall {package}.{runtime}"
            )
    ports = _ports(arguments.port or [5004, 5005], problems) if {"grpcio", "protobuf"} <= versions.keys() else {}
    gpu = _gpu(problems) if "torch" in versions else "unknown"
    if arguments.json:
        print(json.dumps({"versions": versions, "ports": ports, "gpu": gpu, "problems": problems}, indent=2))
    else:
        for name, value in (versions | {f"port {port}": state for port, state in ports.items()} | {"GPU": gpu}).items():
            print(f"{name:<12} {value}")
        print("".join(f"\nProblem: {problem}" for problem in problems) or "\nNo problems found.")
    return 1 if problems else 0


def _ports(ports: list[int], problems: list[str]) -> dict[int, str]:
    from gambol.envs.unity.server import listening_hosts

    states = {}
    for port in ports:
        try:
            states[port] = f"free on {' and '.join(listening_hosts(port))}"
        except GambolError as error:
            states[port] = "busy"
            problems.append(str(error))
    return states


def _gpu(problems: list[str]) -> str:
    import torch

    from gambol.networks.gpu_problems import cuda_problem, nvidia_card

    if problem := cuda_problem():
        problems.append(f"{problem} Small networks are fastest on the CPU anyway.")
        return f"{nvidia_card() or 'present'}, unused"
    if torch.cuda.is_available():
        return f"{torch.cuda.get_device_name()}; --device auto uses it for large updates, and --device cuda always"
    if torch.backends.mps.is_available():
        return "Apple GPU; used only with --device mps"
    return "none found; training uses the CPU"
