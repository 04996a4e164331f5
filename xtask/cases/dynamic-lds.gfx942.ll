; One kernel uses LDS that is sized at launch, and one doesn't.
target triple = "amdgcn-amd-amdhsa"

@shared = external addrspace(3) global [0 x i8], align 16

define amdgpu_kernel void @with(ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  %value = load i32, ptr addrspace(3) %at
  store i32 %value, ptr addrspace(1) %out
  ret void
}

define amdgpu_kernel void @without(ptr addrspace(1) %out) {
  store i32 1, ptr addrspace(1) %out
  ret void
}
