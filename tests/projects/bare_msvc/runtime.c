// What an op on the C API needs of Microsoft's C runtime, where that cannot be had.
typedef void (*Initializer)(void);

// The linker sorts the static initializers between these two.
#pragma section(".CRT$XCA", read)
#pragma section(".CRT$XCZ", read)
__declspec(allocate(".CRT$XCA")) const Initializer first[1] = {0};
__declspec(allocate(".CRT$XCZ")) const Initializer last[1] = {0};

int _DllMainCRTStartup(void* library, unsigned reason, void* reserved) {
  for (const Initializer* volatile each = first; reason == 1 && each != last; ++each) {
    if (*each) (*each)();
  }
  return 1;
}

int _fltused;
unsigned long long __security_cookie;
__attribute__((naked)) void __security_check_cookie(void) { __asm__("ret"); }
