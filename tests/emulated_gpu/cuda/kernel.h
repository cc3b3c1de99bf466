// What the emulator and a translated kernel share. Each kernel compiles it, so it includes nothing.
#pragma once

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long;
using s8 = signed char;
using s16 = short;
using s32 = int;
using s64 = long;

constexpr u32 kWarpSize = 32;
// This bit marks the address of a kernel's own local memory, shared memory or parameters.
constexpr u64 kOwn = u64{1} << 62;

struct Thread;

// The block that is running.
struct Block {
  u32 ctaid[3], ntid[3], nctaid[3];
  u64 memory_start, memory_bytes, mirror;  // as in memory.h, for this GPU
  char* shared;
  u64 shared_bytes;
  const u64* variables;  // the addresses of Kernel::variables

  char* (*outside)(u64 address);  // It returns pinned memory, and fails on all else.
  void (*fail)(const char* what);
  void (*yield)(Thread&);
};

// A thread that waits leaves a value, and gets an answer when the others have come.
struct Thread {
  enum State { kReady, kAtWarp, kAtBarrier, kDone };

  const Block* block;
  u32 tid[3], lane;
  State state;
  // The lanes that it waits for. For activemask the lower half is 0, and the upper is the line.
  u64 members;
  u64 value;
  u32 answer;       // the lanes that came, or at a barrier the sum of the values
  const u64* warp;  // the values that those lanes left
};

struct Kernel {
  void (*run)(Thread&, char* const* arguments);
  bool waits;        // Otherwise its threads can run one after another, with no stack of their own.
  u32 architecture;  // that of its PTX, such as 80
  u32 max_threads;
  u64 static_shared_bytes;
  const u32* parameter_bytes;    // This list ends with 0,
  const char* const* variables;  // and this with null. It has the module's variables that are used.
};
