; Frames of many kinds: forced pointers and realignment, no return, large byval arguments, addresses as values.
target triple = "amdgcn-amd-amdhsa"
declare void @ext(ptr addrspace(5))
declare void @die() noreturn
declare ptr @llvm.returnaddress(i32)
declare ptr addrspace(5) @llvm.stacksave.p5()
declare void @llvm.stackrestore.p5(ptr addrspace(5))

define void @fpall(ptr addrspace(1) %p) "frame-pointer"="all" {
  %f = alloca i32, addrspace(5)
  store ptr addrspace(5) %f, ptr addrspace(1) %p
  ret void }
define ptr @ra() { %r = call ptr @llvm.returnaddress(i32 0)
  call void @ext(ptr addrspace(5) null)
  ret ptr %r }
define void @forced() "stackrealign" { %a = alloca i32, addrspace(5)
  call void @ext(ptr addrspace(5) %a)
  ret void }
define void @alignst() alignstack(64) { %a = alloca i32, addrspace(5)
  store volatile i32 1, ptr addrspace(5) %a
  ret void }
define void @nore() noreturn { %a = alloca i32, addrspace(5)
  call void @ext(ptr addrspace(5) %a)
  call void @die()
  unreachable }
define i32 @traps(i32 %x) { %c = icmp eq i32 %x, 0
  call void asm sideeffect "", "~{v40},~{s50}"()
  br i1 %c, label %t, label %r
t: call void @die()
  unreachable
r: ret i32 %x }
define void @saves(i32 inreg %n) { %s = call ptr addrspace(5) @llvm.stacksave.p5()
  %a = alloca i32, i32 %n, align 32, addrspace(5)
  call void @ext(ptr addrspace(5) %a)
  call void @llvm.stackrestore.p5(ptr addrspace(5) %s)
  call void @ext(ptr addrspace(5) null)
  ret void }
define i32 @byv(ptr addrspace(5) byval([1500 x i32]) %b, i32 %i, ptr addrspace(5) byval(i8) %c) noinline {
  %a = alloca [3 x i8], align 64, addrspace(5)
  call void @ext(ptr addrspace(5) %c)
  call void @ext(ptr addrspace(5) %a)
  %g = getelementptr i32, ptr addrspace(5) %b, i32 %i
  %v = load i32, ptr addrspace(5) %g
  %h = getelementptr i32, ptr addrspace(5) %b, i32 1400
  %w = load volatile i32, ptr addrspace(5) %h
  %x = add i32 %v, %w
  ret i32 %x }
define i1 @cmp(ptr addrspace(5) inreg %q, i32 inreg %k, ptr addrspace(1) %o) { %a = alloca [2000 x i32], addrspace(5)
  %b = alloca i8, addrspace(5)
  %c = icmp ult i32 %k, 7
  %s = select i1 %c, ptr addrspace(5) %a, ptr addrspace(5) %b
  call void asm sideeffect "; $0 $1", "s,v"(ptr addrspace(5) %s, ptr addrspace(5) %b)
  %f = addrspacecast ptr addrspace(5) %b to ptr
  store volatile ptr %f, ptr addrspace(1) %o
  %e = icmp eq ptr addrspace(5) %q, %b
  ret i1 %e }
define amdgpu_kernel void @k(i32 %n) "frame-pointer"="all" { %a = alloca [8 x i32], addrspace(5)
  call void @ext(ptr addrspace(5) %a)
  ret void }
define amdgpu_kernel void @k2(ptr %o) { store volatile i32 1, ptr addrspace(5) inttoptr (i32 16 to ptr addrspace(5))
  store volatile i32 2, ptr %o
  ret void }
