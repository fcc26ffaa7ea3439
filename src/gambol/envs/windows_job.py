"""A Windows job object, which holds a process and all that it starts, as a process group does elsewhere."""

import ctypes
import struct
import sys

assert sys.platform == "win32"

SUSPENDED = 0x4  # For `creationflags`, so that it starts nothing before it is in the job.
_EXTENDED_LIMITS, _KILL_ON_CLOSE = 9, 0x2000
_LIMITS = struct.pack("16xI124x", _KILL_ON_CLOSE)  # A 64-bit JOBOBJECT_EXTENDED_LIMIT_INFORMATION.
_SET_QUOTA_AND_TERMINATE = 0x0101

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = ctypes.c_void_p


def _checked(result: int | None) -> ctypes.c_void_p:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return ctypes.c_void_p(result)


class Job:
    """Its processes end when it is closed, and so also when this process ends, however that happens."""

    def __init__(self, pid: int) -> None:
        self._handle = _checked(_kernel.CreateJobObjectW(None, None))
        _checked(_kernel.SetInformationJobObject(self._handle, _EXTENDED_LIMITS, _LIMITS, len(_LIMITS)))
        process = _checked(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, pid))
        try:
            _checked(_kernel.AssignProcessToJobObject(self._handle, process))
        finally:
            _kernel.CloseHandle(process)

    def close(self) -> None:
        if self._handle:
            _kernel.TerminateJobObject(self._handle, 1)
            _kernel.CloseHandle(self._handle)
        self._handle = ctypes.c_void_p()
