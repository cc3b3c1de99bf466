// Finding a function in a library that the process has loaded, and testing an address.
#pragma once

#include "config.h"

#if defined(_WIN32)
// These are declared as in <windows.h>, whose macros would break users' code.
struct HINSTANCE__;
extern "C" {
__declspec(dllimport) HINSTANCE__* __stdcall GetModuleHandleA(const char*);
__declspec(dllimport) long long(__stdcall* __stdcall GetProcAddress(HINSTANCE__*, const char*))();
}
#else
#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#endif

TFOP_BEGIN_DETAIL

// FindLibrary returns null unless the library is loaded.
#if defined(_WIN32)

TFOP_COLD inline void* FindLibrary(const char* file) { return GetModuleHandleA(file); }
TFOP_COLD inline void* SymbolOf(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HINSTANCE__*>(library), name));
}
TFOP_COLD inline bool IsReadable(const void* address) { return address != nullptr; }

#else

// The handle stays open, as the functions have to stay loaded.
TFOP_COLD inline void* FindLibrary(const char* file) {
  return dlopen(file, RTLD_LAZY | RTLD_NOLOAD);
}
TFOP_COLD inline void* SymbolOf(void* library, const char* name) { return dlsym(library, name); }

// The system call fails with EFAULT where reading the address would crash.
TFOP_COLD inline bool IsReadable(const void* address) {
  return address && (access(static_cast<const char*>(address), F_OK) == 0 || errno != EFAULT);
}

#endif

TFOP_COLD inline void* FindSymbolIn(const char* file, const char* name) {
  void* library = FindLibrary(file);
  return library ? SymbolOf(library, name) : nullptr;
}

TFOP_END_DETAIL
