; Named barriers, used by a kernel itself and through a call.
target triple = "amdgcn-amd-amdhsa"

@first = internal addrspace(3) global target("amdgcn.named.barrier", 0) poison
@more = internal addrspace(3) global [4 x target("amdgcn.named.barrier", 0)] poison

define void @helper() noinline {
  call void @llvm.amdgcn.s.barrier.signal.var(ptr addrspace(3) @more, i32 7)
  call void @llvm.amdgcn.s.barrier.join(ptr addrspace(3) @more)
  call void @llvm.amdgcn.s.barrier.wait(i16 1)
  ret void
}

define amdgpu_kernel void @direct() {
  call void @llvm.amdgcn.s.barrier.signal.var(ptr addrspace(3) @first, i32 9)
  call void @llvm.amdgcn.s.barrier.join(ptr addrspace(3) @first)
  call void @llvm.amdgcn.s.barrier.wait(i16 1)
  ret void
}

define amdgpu_kernel void @through_call() {
  call void @helper()
  ret void
}
