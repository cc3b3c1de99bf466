// The instructions that take more than one expression. Every translated kernel includes this.
#pragma once

#include "numbers.h"

extern "C" int fesetround(int mode);

template <class T>
constexpr u32 kBits = 8 * sizeof(T);
template <class T>
constexpr bool kIsSigned = T(-1) < 0;

// Memory

static inline char* Global(Thread& thread, u64 address, u64 bytes) {
  const Block& block = *thread.block;
  if (address & (bytes - 1)) block.fail("uses a misaligned address");
  if (address - block.memory_start < block.memory_bytes) return (char*)(address + block.mirror);
  return address >> 62 == 1 ? (char*)(address ^ kOwn) : block.outside(address);
}

static inline char* Shared(Thread& thread, u32 offset, u64 bytes) {
  const Block& block = *thread.block;
  if (offset & (bytes - 1)) block.fail("uses a misaligned address");
  if (offset + bytes > block.shared_bytes) block.fail("overruns its shared memory");
  return block.shared + offset;
}

// Threads

static inline u32 Wait(Thread& thread, Thread::State state, u64 members, u64 value) {
  thread.state = state, thread.members = members, thread.value = value;
  thread.block->yield(thread);
  return thread.answer;
}

// Returns the number of threads for which the condition holds.
INLINE u32 Barrier(Thread& thread, bool condition) {
  return Wait(thread, Thread::kAtBarrier, 0, condition);
}

// Returns the lanes that gave the value `wanted`.
static inline u32 Match(Thread& thread, u64 members, u64 value, u64 wanted) {
  const u32 there = Wait(thread, Thread::kAtWarp, members, value);
  u32 lanes = 0;
  for (u32 lane = 0; lane < kWarpSize; ++lane) lanes |= u32(thread.warp[lane] == wanted) << lane;
  return lanes & there;
}

enum class Shuffle { up, down, bfly, idx };

// `limits` has the last lane of a segment, and above it the mask that selects the segment.
static inline u64 ShuffleLanes(Thread& thread, Shuffle mode, u64 value, int operand, int limits,
                               u32 members, u64& is_valid) {
  const int lane = thread.lane, segment = limits >> 8 & 31, step = operand & 31;
  const int first = lane & segment, limit = first | (limits & 31 & ~segment);
  const int source = mode == Shuffle::up     ? lane - step
                     : mode == Shuffle::down ? lane + step
                     : mode == Shuffle::bfly ? lane ^ step
                                             : first | (step & ~segment);
  is_valid = mode == Shuffle::up ? source >= limit : source <= limit;
  Wait(thread, Thread::kAtWarp, members, value);
  return thread.warp[is_valid ? source : lane];
}

// Integers. PTX defines the cases that trap or are undefined in C++.

template <class T>
INLINE T Divide(T a, T b) {
  return b == 0 ? T(-1) : kIsSigned<T> && b == T(-1) ? T(-a) : T(a / b);
}

template <class T>
INLINE T HighProduct(T a, T b) {
  return u128(s128(a)) * u128(s128(b)) >> kBits<T>;
}

template <class T>
INLINE T ShiftLeft(T a, u32 count) {
  return count < kBits<T> ? u64(a) << count : 0;
}

template <class T>
INLINE T ShiftRight(T a, u32 count) {
  return count < kBits<T> ? a >> count : a < 0 ? -1 : 0;
}

template <class T>
INLINE u32 LeadingZeros(T a) {
  return a ? __builtin_clzl(a) - (64 - kBits<T>) : kBits<T>;
}

// Returns the position of the highest bit that is not a sign bit, or -1.
template <class T>
INLINE u32 HighestBit(T a, bool from_top) {
  if (a < 0) a = ~a;
  return a == 0 ? -1 : from_top ? LeadingZeros(a) : kBits<T> - 1 - LeadingZeros(a);
}

template <class T>
INLINE T ReverseBits(T a) {
  T reversed = 0;
  for (u32 i = 0; i < kBits<T>; ++i) reversed = reversed << 1 | (a >> i & 1);
  return reversed;
}

template <class T>
INLINE T ExtractBits(T a, u8 position, u8 count) {
  if (count == 0) return 0;
  const u32 above = count < kBits<T> ? kBits<T> - count : 0;
  return ShiftRight(ShiftLeft(ShiftRight(a, position), above), above);
}

template <class T>
INLINE T InsertBits(T field, T into, u8 position, u8 count) {
  const T mask = ShiftLeft(T(ShiftLeft(T(1), count) - 1), position);
  return (into & ~mask) | (ShiftLeft(field, position) & mask);
}

static inline u32 PermuteBytes(u32 low, u32 high, u32 selectors) {
  u32 result = 0;
  for (int i = 0; i < 4; ++i) {
    const u32 selector = selectors >> 4 * i;
    const s8 byte = (u64(high) << 32 | low) >> 8 * (selector & 7);
    result |= u32(u8(selector & 8 ? byte >> 7 : byte)) << 8 * i;
  }
  return result;
}

static inline u32 LookUpLogic(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (int i = 0; i < 8; ++i) {
    if (table >> i & 1) result |= (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
  }
  return result;
}

template <class T, class Value>
INLINE T Saturate(Value value, bool from_double) {
  constexpr T kMax = kIsSigned<T> ? T(~u64(0) >> (65 - kBits<T>)) : T(-1), kMin = ~kMax;
  const long double exact = value;
  if (value != value) return from_double || kBits<T> == 64 ? u64(1) << (kBits<T> - 1) : 0;
  return exact >= kMax ? kMax : exact <= kMin ? kMin : T(value);
}

// Floating point

template <class T>
INLINE T FlushToZero(T a) {
  constexpr T kSmallest = __is_same(T, f32) ? __FLT_MIN__ : __DBL_MIN__;
  return a > -kSmallest && a < kSmallest ? a * 0 : a;
}

INLINE f32 Fma(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
INLINE f64 Fma(f64 a, f64 b, f64 c) { return __builtin_fma(a, b, c); }

// Keeps the compiler from moving a computation across a change of the rounding mode.
template <class... T>
INLINE void Pin(T&... values) {
  ([&] { asm volatile("" : "+m"(values)::"memory"); }(), ...);
}
