; An internal norecurse callee overwrites v40 to v47, which the calling convention preserves, and llc
; doesn't save them. The caller keeps a value across the call.
target triple = "amdgcn-amd-amdhsa"

define internal void @scribble() noinline norecurse nounwind {
  call void asm sideeffect "; scribble", "~{v[0:7]},~{v[8:15]},~{v[16:23]},~{v[24:31]},~{v[32:39]},~{v[40:47]}"()
  ret void
}

define amdgpu_kernel void @main(ptr addrspace(1) %p) {
  %kept = call i32 asm sideeffect "; make $0", "=v"()
  call void @scribble()
  call void asm sideeffect "; kept $0", "v"(i32 %kept)
  ret void
}
