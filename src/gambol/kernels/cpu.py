"""The vector registers of the CPU that kernels are compiled for."""

import platform

from numba import config
from numba.core.codegen import get_host_cpu_features

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")

if "+avx512f" in _FEATURES:
    VECTOR_SET, LANES, REGISTERS = "AVX-512", 16, 32
elif "+avx" in _FEATURES:
    VECTOR_SET, LANES, REGISTERS = "AVX2" if "+avx2" in _FEATURES else "AVX", 8, 16
elif platform.machine().lower() in ("arm64", "aarch64"):
    VECTOR_SET, LANES, REGISTERS = "NEON", 4, 32
else:
    VECTOR_SET, LANES, REGISTERS = "SSE2", 4, 16
