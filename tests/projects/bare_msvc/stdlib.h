// What TensorFlow's C headers use of stdlib.h and string.h.
#pragma once
#include <stddef.h>

extern "C" {
void* malloc(size_t);
void* realloc(void*, size_t);
void free(void*);
void* memcpy(void*, const void*, size_t);
void* memset(void*, int, size_t);
unsigned long _byteswap_ulong(unsigned long);
}
