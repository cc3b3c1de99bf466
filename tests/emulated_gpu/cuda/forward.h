// build.py makes each of NVIDIA's libraries from this header and a list of FORWARD(name). Each such
// function jumps to the emulator's function of its name, or else reports that there is none.
#include <dlfcn.h>

#define CONSTRUCTOR(priority) __attribute__((constructor(priority))) static void

static void* emulator;

// These priorities come before the code in which nvcc registers kernels.
CONSTRUCTOR(101) Open(void) { emulator = dlopen(EMULATOR, RTLD_NOW); }

static void Lacks(const char* name) {
  ((void (*)(const char*))dlsym(emulator, "EmulatorLacks"))(name);
}

// A jump passes on any arguments, so no signature is needed.
#define FORWARD(name)                                                            \
  static void* target_##name __attribute__((used));                              \
  CONSTRUCTOR(102) Bind_##name(void) { target_##name = dlsym(emulator, #name); } \
  EXPORT(name, "jmp *target_" #name "(%rip)")

#define LACKING(name)                                                      \
  __attribute__((used)) static void lacking_##name(void) { Lacks(#name); } \
  EXPORT(name, "jmp lacking_" #name)

#define EXPORT(name, code)                                                                         \
  __asm__(".text; ." VISIBILITY " " #name "; .globl " #name "; .type " #name ", @function; " #name \
          ": " code);
