// Before 2.20, gpu_device_functions.h takes __clang__ to mean that clang compiles the device code,
// and calls this builtin. nvcc defines __clang__ when clang is only its host compiler.
#pragma once

#define __nvvm_read_ptx_sreg_laneid()          \
  ([] {                                        \
    unsigned lane;                             \
    asm("mov.u32 %0, %%laneid;" : "=r"(lane)); \
    return lane;                               \
  }())
