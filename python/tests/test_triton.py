"""Compiles ahead of time with the real Triton, which needs no GPU. `$AMDGPU_LOWER` names the binary."""

import re

import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import amdgpu_lower_triton

WAVE_SIZES = {"gfx942": 64, "gfx1100": 32}


@triton.jit
def matmul(a, b, c, n, TILE: tl.constexpr, DEPTH: tl.constexpr):
    rows = tl.program_id(0) * TILE + tl.arange(0, TILE)
    columns = tl.program_id(1) * TILE + tl.arange(0, TILE)
    steps = tl.arange(0, DEPTH)
    total = tl.zeros((TILE, TILE), tl.float32)
    for k in range(0, n, DEPTH):
        left = tl.load(a + rows[:, None] * n + (k + steps)[None, :])
        right = tl.load(b + (k + steps)[:, None] * n + columns[None, :])
        total = tl.dot(left, right, total)
    tl.store(c + rows[:, None] * n + columns[None, :], total.to(tl.float16))


def compile_matmul(arch, tile=32, **options):
    signature = {"a": "*fp16", "b": "*fp16", "c": "*fp16", "n": "i32", "TILE": "constexpr", "DEPTH": "constexpr"}
    source = ASTSource(matmul, signature, {"TILE": tile, "DEPTH": 32})
    return triton.compile(source, target=GPUTarget("hip", arch, WAVE_SIZES[arch]), options=options)


def launch_settings(kernel):
    keys = r"\.amdhsa_(?:user_sgpr|system_sgpr_workgroup|system_vgpr|kernarg|group_segment|float|wavefront).*|\.value_kind:.*"
    return re.findall(keys, kernel.asm["amdgcn"])


@pytest.fixture(autouse=True)
def fresh_triton(tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    yield
    amdgpu_lower_triton.disable()


@pytest.mark.parametrize("arch", WAVE_SIZES)
def test_gives_a_code_object_that_is_launched_like_tritons_own(arch):
    plain = compile_matmul(arch)
    amdgpu_lower_triton.enable(arguments=["--llc-arg=-verify-machineinstrs"])
    ours = compile_matmul(arch)

    [report] = ours.metadata.amdgpu_lower
    assert (ours.name, report["name"]) == ("matmul", "matmul")
    assert f"; NumVgprs: {report['registers']['vgprs']}\n" in ours.asm["amdgcn"]
    assert ours.asm["hsaco"].startswith(b"\x7fELF") and ours.asm["hsaco"] != plain.asm["hsaco"]
    assert launch_settings(ours) == launch_settings(plain) != []


def test_passes_on_the_lds_size():
    amdgpu_lower_triton.enable()
    kernel = compile_matmul("gfx942", tile=64, num_warps=1)
    # A compute unit has 64 KiB of LDS and four execution units, and each workgroup is one wave.
    allowed = -(-(65536 // kernel.metadata.shared) // 4)
    assert allowed < 8

    amdgpu_lower_triton.enable(occupancy=8)
    with pytest.raises(amdgpu_lower_triton.LoweringError, match="LDS"):
        compile_matmul("gfx942", tile=64, num_warps=1)


def test_denied_spills_fail_the_compilation():
    amdgpu_lower_triton.enable(deny="spills")
    with pytest.raises(amdgpu_lower_triton.LoweringError, match="spill"):
        compile_matmul("gfx942", tile=128, waves_per_eu=8)


def test_disabling_leaves_nothing_in_the_cache_for_triton_to_pick_up():
    amdgpu_lower_triton.enable()
    compile_matmul("gfx942")
    amdgpu_lower_triton.disable()
    assert not hasattr(compile_matmul("gfx942").metadata, "amdgpu_lower")


def test_a_missing_binary_is_named_at_once():
    with pytest.raises(amdgpu_lower_triton.LoweringError, match="no-such-tool"):
        amdgpu_lower_triton.enable(tool="no-such-tool")
