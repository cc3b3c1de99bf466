// Finding an earlier copy of this library in the process. TensorFlow tells libraries apart by their
// paths, and a second copy's kernels would make each op ambiguous.
#pragma once

#include <cstring>
#include <string_view>

#include "tf_build_ext/core/symbols.h"

#if defined(__linux__)
#include <link.h>
#endif

TFOP_BEGIN_DETAIL

#if defined(__linux__)

// The linker makes it from the library's content. It is empty if there is none.
TFOP_COLD inline std::string_view BuildIdOf(const dl_phdr_info& library) {
  for (const auto* segment = library.dlpi_phdr; segment < library.dlpi_phdr + library.dlpi_phnum;
       ++segment) {
    if (segment->p_type != PT_NOTE || segment->p_align > 4) continue;
    const char* next = reinterpret_cast<const char*>(library.dlpi_addr + segment->p_vaddr);
    for (const char* end = next + segment->p_memsz; next < end;) {
      const auto& note = *reinterpret_cast<const ElfW(Nhdr)*>(next);
      const char* content = next + sizeof note + (note.n_namesz + 3) / 4 * 4;
      if (note.n_type == NT_GNU_BUILD_ID) return {content, note.n_descsz};
      next = content + (note.n_descsz + 3) / 4 * 4;
    }
  }
  return {};
}

// Returns its path, or null if this is the first.
TFOP_COLD inline const char* FindEarlierCopy() {
  struct Search {
    Dl_info own;
    std::string_view id;
    const char* first;
  } search = {};
  if (!dladdr(reinterpret_cast<void*>(FindEarlierCopy), &search.own)) return nullptr;
  const auto visit = [](dl_phdr_info* library, size_t, void* data) TFOP_COLD -> int {
    Search& state = *static_cast<Search*>(data);
    const bool is_own = std::strcmp(library->dlpi_name, state.own.dli_fname) == 0;
    if (is_own) state.id = BuildIdOf(*library);
    if (!is_own && !state.id.empty() && state.id == BuildIdOf(*library))
      state.first = library->dlpi_name;
    return is_own || state.first;
  };
  // Libraries are listed in the order in which they were loaded. The first pass finds our id.
  dl_iterate_phdr(visit, &search);
  dl_iterate_phdr(visit, &search);
  return search.first;
}

#else

TFOP_INLINE inline const char* FindEarlierCopy() { return nullptr; }

#endif

TFOP_END_DETAIL
