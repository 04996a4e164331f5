; Scratch set-up under PAL in each shader stage, merged ones and one with a call among them.
target triple = "amdgcn-amd-amdpal"
declare amdgpu_gfx void @g()
define amdgpu_ps float @sps(i32 inreg %a0, i32 inreg %a1, i32 inreg %a2, i32 inreg %a3, i32 inreg %a4, i32 inreg %a5, i32 inreg %a6, i32 inreg %a7, i32 inreg %a8, i32 %i)  { %a = alloca [300 x float], addrspace(5)
  %g = getelementptr float, ptr addrspace(5) %a, i32 %a8
  store volatile float 1.0, ptr addrspace(5) %g
  %h = getelementptr float, ptr addrspace(5) %a, i32 %i
  %v = load volatile float, ptr addrspace(5) %h
  call amdgpu_gfx void @g()
  ret float %v }
define amdgpu_vs float @svs(i32 inreg %a0, i32 inreg %a1, i32 inreg %a2, i32 inreg %a3, i32 inreg %a4, i32 inreg %a5, i32 inreg %a6, i32 inreg %a7, i32 inreg %a8, i32 %i)  "amdgpu-git-ptr-high"="0x1234" { %a = alloca [300 x float], addrspace(5)
  %g = getelementptr float, ptr addrspace(5) %a, i32 %a8
  store volatile float 1.0, ptr addrspace(5) %g
  %h = getelementptr float, ptr addrspace(5) %a, i32 %i
  %v = load volatile float, ptr addrspace(5) %h
  
  ret float %v }
define amdgpu_gs float @sgs(i32 inreg %a0, i32 inreg %a1, i32 inreg %a2, i32 inreg %a3, i32 inreg %a4, i32 inreg %a5, i32 inreg %a6, i32 inreg %a7, i32 inreg %a8, i32 %i)  { %a = alloca [300 x float], addrspace(5)
  %g = getelementptr float, ptr addrspace(5) %a, i32 %a8
  store volatile float 1.0, ptr addrspace(5) %g
  %h = getelementptr float, ptr addrspace(5) %a, i32 %i
  %v = load volatile float, ptr addrspace(5) %h
  
  ret float %v }
define amdgpu_hs float @shs(i32 inreg %a0, i32 inreg %a1, i32 inreg %a2, i32 inreg %a3, i32 inreg %a4, i32 inreg %a5, i32 inreg %a6, i32 inreg %a7, i32 inreg %a8, i32 %i)  { %a = alloca [300 x float], addrspace(5)
  %g = getelementptr float, ptr addrspace(5) %a, i32 %a8
  store volatile float 1.0, ptr addrspace(5) %g
  %h = getelementptr float, ptr addrspace(5) %a, i32 %i
  %v = load volatile float, ptr addrspace(5) %h
  
  ret float %v }
define amdgpu_cs float @scs(i32 inreg %a0, i32 inreg %a1, i32 inreg %a2, i32 inreg %a3, i32 inreg %a4, i32 inreg %a5, i32 inreg %a6, i32 inreg %a7, i32 inreg %a8, i32 %i)  { %a = alloca [300 x float], addrspace(5)
  %g = getelementptr float, ptr addrspace(5) %a, i32 %a8
  store volatile float 1.0, ptr addrspace(5) %g
  %h = getelementptr float, ptr addrspace(5) %a, i32 %i
  %v = load volatile float, ptr addrspace(5) %h
  
  ret float %v }
