; A fence that memory-model annotations confine to LDS.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @main(ptr addrspace(3) %shared, ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  store i32 %id, ptr addrspace(3) %shared
  fence syncscope("workgroup") release, !mmra !0
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire, !mmra !0
  %value = load i32, ptr addrspace(3) %shared
  store i32 %value, ptr addrspace(1) %out
  ret void
}

!0 = !{!"amdgpu-synchronize-as", !"local"}
