; Two loads straight into LDS. Alias scopes show that a read of the first needn't wait for the second.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @main(ptr addrspace(1) %in, ptr addrspace(3) %first, ptr addrspace(3) %second, ptr addrspace(1) %out) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %from = getelementptr i32, ptr addrspace(1) %in, i32 %id
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) %first, i32 4, i32 0, i32 0), !alias.scope !3, !noalias !4
  call void @llvm.amdgcn.global.load.lds(ptr addrspace(1) %from, ptr addrspace(3) %second, i32 4, i32 256, i32 0), !alias.scope !4, !noalias !3
  call void @llvm.amdgcn.sched.barrier(i32 0)
  %at = getelementptr i32, ptr addrspace(3) %first, i32 %id
  %value = load i32, ptr addrspace(3) %at, !alias.scope !3, !noalias !4
  store i32 %value, ptr addrspace(1) %out
  ret void
}

!0 = !{!"buffers"}
!1 = !{!"first", !0}
!2 = !{!"second", !0}
!3 = !{!1}
!4 = !{!2}
