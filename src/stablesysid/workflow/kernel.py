"""A Jupyter kernel on this very Python, whatever kernels and IPython settings the user has."""

import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

_THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
_LONGEST_SOCKET_FOLDER = 80  # The path of a Unix socket is limited to about 100 bytes.


def kernel_manager_class(
    scratch: Path,
    reads_log: Path,
    threads: int | None,
    on_start: Callable[[subprocess.Popen], None] | None = None,
) -> type:
    """Return a kernel manager for one execution, which keeps its files in `scratch`."""
    watch = f"__import__('stablesysid.workflow.reads').workflow.reads.watch({str(reads_log)!r})"
    spec = KernelSpec(
        argv=[
            *(sys.executable, "-Xfrozen_modules=off", "-m", "ipykernel_launcher"),
            *("-f", "{connection_file}", f"--IPKernelApp.code_to_run={watch}"),
            "--IPKernelApp.log_level=CRITICAL",  # Or it complains on the terminal after Ctrl-C.
        ],
        language="python",
    )
    environment = {
        **os.environ,
        "IPYTHONDIR": str(scratch),
        "MPLBACKEND": "module://matplotlib_inline.backend_inline",
        **(dict.fromkeys(_THREAD_VARIABLES, str(threads)) if threads else {}),
    }

    class Manager(AsyncKernelManager):
        @property
        def kernel_spec(self) -> KernelSpec:
            return spec

        async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
            self.connection_file = str(scratch / "kernel.json")
            # Kernels that start together can pick the same TCP port; socket files cannot clash.
            if os.name == "posix" and len(os.fsencode(scratch)) <= _LONGEST_SOCKET_FOLDER:
                self.transport, self.ip = "ipc", str(scratch / "socket")
            # The kernel echoes what compiled code prints, which would corrupt --json.
            await super().start_kernel(**options, env=environment, stdout=subprocess.DEVNULL)
            if on_start:
                on_start(self.provisioner.process)  # type: ignore[union-attr]

    return Manager
