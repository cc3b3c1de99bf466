// The headers' only containers. Each std::vector would add to every user's compile time.
#pragma once

#include <cstddef>
#include <cstring>
#include <new>
#include <string_view>

#include "config.h"

TFOP_BEGIN_DETAIL

template <class T>
struct Span {
  T* data = nullptr;
  int size = 0;

  TFOP_INLINE T& operator[](int index) const { return data[index]; }
  TFOP_INLINE T* begin() const { return data; }
  TFOP_INLINE T* end() const { return data + size; }
};

// Memory that is freed all at once, and without destructors. A small call never reaches the heap.
class Arena {
 public:
  TFOP_INLINE Arena() {}  // With "= default", value initialization would zero the buffer.
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  ~Arena() {
    while (Block* block = blocks_) {
      blocks_ = block->next;
      ::operator delete(block);
    }
  }

  void* Allocate(size_t bytes) {
#if defined(__SANITIZE_ADDRESS__)
    return AllocateBlock(bytes);  // AddressSanitizer would not see an overflow within the buffer.
#endif
    if (bytes > sizeof buffer_ - used_) return AllocateBlock(bytes);
    void* start = buffer_ + used_;
    used_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
    return start;
  }

  template <class T>
  TFOP_INLINE T* Uninitialized(int count) {
    return static_cast<T*>(Allocate(sizeof(T) * static_cast<size_t>(count)));
  }

  template <class T>
  TFOP_COLD Span<T> New(int count) {
    T* items = Uninitialized<T>(count);
    for (int i = 0; i < count; ++i) new (items + i) T();
    return {items, count};
  }

  // The copy ends with a NUL, so it is also a C string.
  TFOP_COLD std::string_view Copy(std::string_view text) {
    char* copy = static_cast<char*>(Allocate(text.size() + 1));
    copy[text.copy(copy, text.size())] = '\0';
    return {copy, text.size()};
  }

 private:
  static constexpr size_t kAlignment = 16;
  struct alignas(kAlignment) Block {
    Block* next;
  };

  TFOP_COLD void* AllocateBlock(size_t bytes) {
    blocks_ = new (::operator new(sizeof(Block) + bytes)) Block{blocks_};
    return blocks_ + 1;
  }

  alignas(kAlignment) char buffer_[1024];
  size_t used_ = 0;
  Block* blocks_ = nullptr;
};

TFOP_END_DETAIL
