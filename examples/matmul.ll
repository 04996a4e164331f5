; C = A x B for row-major B and C and column-major A. Each work-item keeps an 8 x 8 tile of C in registers.
target triple = "amdgcn-amd-amdhsa"

define amdgpu_kernel void @matmul(ptr addrspace(1) noalias %a, ptr addrspace(1) noalias %b, ptr addrspace(1) noalias %c, i32 %n) #0 {
entry:
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workgroup.id.x()
  %column = shl i32 %x, 3
  %row = shl i32 %y, 3
  br label %loop

loop:
  %k = phi i32 [ 0, %entry ], [ %k.next, %loop ]
  %sum0 = phi <8 x float> [ zeroinitializer, %entry ], [ %next0, %loop ]
  %sum1 = phi <8 x float> [ zeroinitializer, %entry ], [ %next1, %loop ]
  %sum2 = phi <8 x float> [ zeroinitializer, %entry ], [ %next2, %loop ]
  %sum3 = phi <8 x float> [ zeroinitializer, %entry ], [ %next3, %loop ]
  %sum4 = phi <8 x float> [ zeroinitializer, %entry ], [ %next4, %loop ]
  %sum5 = phi <8 x float> [ zeroinitializer, %entry ], [ %next5, %loop ]
  %sum6 = phi <8 x float> [ zeroinitializer, %entry ], [ %next6, %loop ]
  %sum7 = phi <8 x float> [ zeroinitializer, %entry ], [ %next7, %loop ]
  %line = mul i32 %k, %n
  %a.index = add i32 %line, %row
  %b.index = add i32 %line, %column
  %a.at = getelementptr float, ptr addrspace(1) %a, i32 %a.index
  %b.at = getelementptr float, ptr addrspace(1) %b, i32 %b.index
  %as = load <8 x float>, ptr addrspace(1) %a.at, align 16
  %bs = load <8 x float>, ptr addrspace(1) %b.at, align 16
  %a0 = shufflevector <8 x float> %as, <8 x float> poison, <8 x i32> splat (i32 0)
  %next0 = call <8 x float> @llvm.fma.v8f32(<8 x float> %a0, <8 x float> %bs, <8 x float> %sum0)
  %a1 = shufflevector <8 x float> %as, <8 x float> poison, <8 x i32> splat (i32 1)
  %next1 = call <8 x float> @llvm.fma.v8f32(<8 x float> %a1, <8 x float> %bs, <8 x float> %sum1)
  %a2 = shufflevector <8 x float> %as, <8 x float> poison, <8 x i32> splat (i32 2)
  %next2 = call <8 x float> @llvm.fma.v8f32(<8 x float> %a2, <8 x float> %bs, <8 x float> %sum2)
  %a3 = shufflevector <8 x float> %as, <8 x float> poison, <8 x i32> splat (i32 3)
  %next3 = call <8 x float> @llvm.fma.v8f32(<8 x float> %a3, <8 x float> %bs, <8 x float> %sum3)
  %a4 = shufflevector <8 x float> %as, <8 x float> poison, <8 x i32> splat (i32 4)
  %next4 = call <8 x float> @llvm.fma.v8f32(<8 x float> %a4, <8 x float> %bs, <8 x float> %sum4)
  %a5 = shufflevector <8 x float> %as, <8 x float> poison, <8 x i32> splat (i32 5)
  %next5 = call <8 x float> @llvm.fma.v8f32(<8 x float> %a5, <8 x float> %bs, <8 x float> %sum5)
  %a6 = shufflevector <8 x float> %as, <8 x float> poison, <8 x i32> splat (i32 6)
  %next6 = call <8 x float> @llvm.fma.v8f32(<8 x float> %a6, <8 x float> %bs, <8 x float> %sum6)
  %a7 = shufflevector <8 x float> %as, <8 x float> poison, <8 x i32> splat (i32 7)
  %next7 = call <8 x float> @llvm.fma.v8f32(<8 x float> %a7, <8 x float> %bs, <8 x float> %sum7)
  %k.next = add i32 %k, 1
  %more = icmp ult i32 %k.next, %n
  br i1 %more, label %loop, label %exit

exit:
  %above = mul i32 %row, %n
  %corner = add i32 %above, %column
  %c0 = getelementptr float, ptr addrspace(1) %c, i32 %corner
  store <8 x float> %next0, ptr addrspace(1) %c0, align 16
  %c1 = getelementptr float, ptr addrspace(1) %c0, i32 %n
  store <8 x float> %next1, ptr addrspace(1) %c1, align 16
  %c2 = getelementptr float, ptr addrspace(1) %c1, i32 %n
  store <8 x float> %next2, ptr addrspace(1) %c2, align 16
  %c3 = getelementptr float, ptr addrspace(1) %c2, i32 %n
  store <8 x float> %next3, ptr addrspace(1) %c3, align 16
  %c4 = getelementptr float, ptr addrspace(1) %c3, i32 %n
  store <8 x float> %next4, ptr addrspace(1) %c4, align 16
  %c5 = getelementptr float, ptr addrspace(1) %c4, i32 %n
  store <8 x float> %next5, ptr addrspace(1) %c5, align 16
  %c6 = getelementptr float, ptr addrspace(1) %c5, i32 %n
  store <8 x float> %next6, ptr addrspace(1) %c6, align 16
  %c7 = getelementptr float, ptr addrspace(1) %c6, i32 %n
  store <8 x float> %next7, ptr addrspace(1) %c7, align 16
  ret void
}

attributes #0 = { "amdgpu-flat-work-group-size"="1,256" "target-cpu"="gfx942" }
