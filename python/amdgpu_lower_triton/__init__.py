"""Makes Triton's AMD back end compile through amdgpu-lower.

    import amdgpu_lower_triton; amdgpu_lower_triton.enable()

Only the step from LLVM IR to assembly is replaced. Triton still assembles, links, caches and launches.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import subprocess
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import triton
from triton.backends.amd.compiler import HIPBackend

__all__ = ["LoweringError", "disable", "enable"]

_TRITON_SERIES = "3.6."
_ORIGINALS = {name: vars(HIPBackend)[name] for name in ("make_amdgcn", "hash")}


class LoweringError(RuntimeError):
    """amdgpu-lower can't be run, or refused a kernel. The message is its own."""


def enable(
    *,
    tool: str | os.PathLike[str] | None = None,
    llc: str | os.PathLike[str] | None = None,
    occupancy: int | None = None,
    deny: Literal["spills", "loop-spills"] | None = None,
    arguments: Sequence[str] = (),
) -> None:
    """Compiles every later AMD kernel through amdgpu-lower. A second call replaces the settings.

    Args:
        tool: The amdgpu-lower binary. By default `$AMDGPU_LOWER`, or the one on the PATH.
        llc: The llc of LLVM 22. By default amdgpu-lower looks for it.
        occupancy: The waves per EU that every kernel must reach.
        deny: The spills that make compilation fail.
        arguments: More arguments for amdgpu-lower.

    Raises:
        LoweringError: The binary isn't there.
    """
    wanted = tool or os.environ.get("AMDGPU_LOWER") or "amdgpu-lower"
    found = shutil.which(wanted)
    if found is None:
        raise LoweringError(f"can't find {wanted}; put it on the PATH, or pass tool=")
    if not triton.__version__.startswith(_TRITON_SERIES):
        warnings.warn(f"this is made for Triton {_TRITON_SERIES}x, not {triton.__version__}", stacklevel=2)

    named = {"llc": llc, "occupancy": occupancy, "deny": deny}
    settings = [*(f"--{key}={value}" for key, value in named.items() if value is not None), *arguments]
    compiler = _Compiler(Path(found).absolute(), settings)
    # Triton's cache must not mix these kernels with its own, or with those of other settings.
    fingerprint = compiler.fingerprint()
    HIPBackend.hash = lambda backend: f"{_ORIGINALS['hash'](backend)}-{fingerprint}"
    HIPBackend.make_amdgcn = staticmethod(compiler.make_amdgcn)


def disable() -> None:
    """Gives later kernels back to Triton's own LLVM."""
    for name, original in _ORIGINALS.items():
        setattr(HIPBackend, name, original)


@dataclass(frozen=True)
class _Compiler:
    tool: Path
    settings: list[str]

    def fingerprint(self) -> str:
        settings = repr((self.settings, os.environ.get("AMDGPU_LOWER_LLC")))
        return hashlib.sha256(self.tool.read_bytes() + settings.encode()).hexdigest()

    def make_amdgcn(self, llvm_ir: str, metadata: dict[str, Any], options: Any) -> str:
        kernels = [line for line in llvm_ir.splitlines() if line.startswith("define amdgpu_kernel ")]
        if len(kernels) != 1:
            raise LoweringError(f"expected one kernel in Triton's LLVM IR, found {len(kernels)}")
        name = metadata["name"] = kernels[0].partition("@")[2].partition("(")[0]

        with tempfile.TemporaryDirectory() as folder:
            source, assembly, report = f"{name[:100]}.ll", Path(folder, "out.s"), Path(folder, "report.json")
            Path(folder, source).write_text(llvm_ir, encoding="utf-8")
            lds = f"--dynamic-lds={metadata.get('shared') or 0}"
            files = [str(Path(folder, source)), "--quiet", "-o", str(assembly), "--report", str(report)]
            command = [str(self.tool), *files, lds, *_code_generation_arguments(options), *self.settings]
            done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
            if done.returncode != 0:
                raise LoweringError(done.stderr.replace(folder + os.sep, "").strip())
            if done.stderr:
                warnings.warn(done.stderr.strip(), stacklevel=2)
            metadata["amdgpu_lower"] = json.loads(report.read_text(encoding="utf-8"))["functions"]
            text = assembly.read_text(encoding="utf-8")
        if triton.knobs.amd.dump_amdgcn:
            print(text)
        return text


def _code_generation_arguments(options: Any) -> list[str]:
    """The settings that Triton gives its own LLVM."""
    arguments = [f"--mcpu={options.arch}", "--llc-arg=-trap-unreachable"]
    if options.enable_fp_fusion:
        arguments.append("--llc-arg=-fp-contract=fast")
    # Triton keeps each 16-bit value in a register of its own on these chips.
    if options.arch.startswith("gfx11"):
        arguments.append("--mattr=-real-true16")
    return arguments
