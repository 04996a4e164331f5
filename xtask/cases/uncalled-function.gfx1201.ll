; llc generates no code for an internal function that nothing calls.
target triple = "amdgcn-amd-amdhsa"

define internal i32 @unused(i32 %x) noinline {
  %y = add i32 %x, %x
  ret i32 %y
}

define amdgpu_kernel void @main(ptr addrspace(1) %p) {
  store i32 1, ptr addrspace(1) %p
  ret void
}
