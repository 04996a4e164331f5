; A kernel that comes before its callee, which leaves nearly all registers alone.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @main(ptr addrspace(1) %p) #0 {
  %a = load volatile <4 x i32>, ptr addrspace(1) %p
  %x = load volatile i32, ptr addrspace(1) %p
  %y = call i32 @twice(i32 %x)
  store volatile <4 x i32> %a, ptr addrspace(1) %p
  store volatile i32 %y, ptr addrspace(1) %p
  ret void
}

define internal i32 @twice(i32 %x) noinline norecurse #0 {
  %y = add i32 %x, %x
  ret i32 %y
}

attributes #0 = { nounwind "amdgpu-no-dispatch-id" "amdgpu-no-dispatch-ptr" "amdgpu-no-implicitarg-ptr" "amdgpu-no-lds-kernel-id" "amdgpu-no-queue-ptr" "amdgpu-no-workgroup-id-x" "amdgpu-no-workgroup-id-y" "amdgpu-no-workgroup-id-z" "amdgpu-no-workitem-id-x" "amdgpu-no-workitem-id-y" "amdgpu-no-workitem-id-z" }
