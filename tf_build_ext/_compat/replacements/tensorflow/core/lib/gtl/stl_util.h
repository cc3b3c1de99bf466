#pragma once

#include <algorithm>
#include <string>
#include <vector>

namespace tensorflow::gtl {

inline char* string_as_array(std::string* text) { return text->data(); }

template <typename Vector>
auto vector_as_array(Vector* items) {
  return items->data();
}

inline void STLStringResizeUninitialized(std::string* text, size_t size) { text->resize(size); }

template <typename Container>
void STLDeleteElements(Container* pointers) {
  if (pointers == nullptr) return;
  for (auto* each : *pointers) delete each;
  pointers->clear();
}

template <typename Map>
void STLDeleteValues(Map* pointers) {
  if (pointers == nullptr) return;
  for (auto& entry : *pointers) delete entry.second;
  pointers->clear();
}

template <typename Container>
void STLSortAndRemoveDuplicates(Container* items) {
  std::sort(items->begin(), items->end());
  items->erase(std::unique(items->begin(), items->end()), items->end());
}

}  // namespace tensorflow::gtl
