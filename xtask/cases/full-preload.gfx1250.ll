; Preloaded arguments fill all 32 user SGPRs, for which llc states a count of 0.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @main(ptr addrspace(1) inreg %out, i64 inreg %a0, i64 inreg %a1, i64 inreg %a2, i64 inreg %a3, i64 inreg %a4, i64 inreg %a5, i64 inreg %a6, i64 inreg %a7, i64 inreg %a8, i64 inreg %a9, i64 inreg %a10, i64 inreg %a11, i64 inreg %a12, i64 inreg %a13) "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-queue-ptr" {
  store i64 %a13, ptr addrspace(1) %out
  ret void
}
