; A shader with a private array. No scratch descriptor is preloaded, so llc reserves one.
target triple = "amdgcn-amd-amdpal"

define amdgpu_ps float @main(i32 inreg %table, i32 %index, float %x) {
  %array = alloca [64 x float], addrspace(5)
  %at = getelementptr float, ptr addrspace(5) %array, i32 %index
  store volatile float %x, ptr addrspace(5) %at
  %first = load volatile float, ptr addrspace(5) %array
  ret float %first
}
