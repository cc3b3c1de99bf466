// Modules of device code. The package `ptx` translates their kernels and reads their variables, and
// its results are kept by a hash of the module.
#pragma once

#include <dlfcn.h>
#include <elf.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "kernel.h"
#include "memory.h"

struct CUmod_st {
 public:
  struct Variable {
    uint64_t address, bytes;
  };

  // A program's own images live as long as it does. A caller of the driver may free its image.
  CUmod_st(const void* image, bool copy) : code_(CodeIn(static_cast<const char*>(image))) {
    if (copy) code_ = copy_ = code_;
  }

  const Kernel& FindKernel(const std::string& name) {
    const std::lock_guard lock(mutex_);
    const Kernel*& kernel = kernels_[name];
    if (!kernel) {
      void* library = dlopen(Translate(Hash(name) + ".so", name).c_str(), RTLD_NOW);
      if (!library) emulator::Fail(dlerror());
      kernel = static_cast<const Kernel*>(dlsym(library, "kernel"));
    }
    return *kernel;
  }

  // Each GPU has its own copy of a variable.
  std::optional<Variable> FindVariable(const std::string& name, int device) {
    const std::lock_guard lock(mutex_);
    std::optional<Variable>& variable = variables_[device][name];
    if (variable) return variable;
    std::ifstream list(Translate("variables", ""));
    for (std::string line; std::getline(list, line);) {
      std::istringstream words(line);
      std::string found;
      uint64_t bytes;
      if (!(words >> found >> bytes) || found != name) continue;
      variable = {emulator::memory.Allocate(device, bytes), bytes};
      char* next = emulator::memory.Bytes(variable->address);
      for (int byte; words >> byte;) *next++ = byte;
      if (!words.eof()) emulator::Lacks("addresses in the value of the variable ", name);
    }
    return variable;
  }

 private:
  // Returns a fat binary or PTX. ptxas.sh appends the PTX to the machine code that XLA loads.
  static std::string_view CodeIn(const char* image) {
    struct FatBinary {
      uint32_t magic;
      uint16_t version, header_bytes;
      uint64_t bytes;
    };
    if (const auto* fat = reinterpret_cast<const FatBinary*>(image); fat->magic == 0xBA55ED50) {
      return {image, fat->header_bytes + fat->bytes};
    }
    if (std::memcmp(image, ELFMAG, SELFMAG) != 0) return image;
    const auto* elf = reinterpret_cast<const Elf64_Ehdr*>(image);
    return image + std::max(elf->e_phoff + elf->e_phnum * elf->e_phentsize,
                            elf->e_shoff + elf->e_shnum * elf->e_shentsize);
  }

  static std::string Hash(std::string_view text) {
    return std::to_string(std::hash<std::string_view>()(text));
  }

  // Returns the path of a file in the module's folder, which the translator makes if it is missing.
  std::string Translate(const std::string& file, const std::string& kernel) {
    const std::string home = std::getenv("EMULATED_GPU");
    if (folder_.empty()) folder_ = home + "/modules/" + Hash(code_);
    const std::string image = folder_ + "/image", output = folder_ + "/" + file;
    if (std::filesystem::exists(output)) return output;
    // Other processes share the folder, so a file gets its name only when it is whole.
    std::filesystem::create_directories(folder_);
    const std::string partial = image + std::to_string(getpid()) + "-" + std::to_string(gettid());
    std::ofstream(partial) << code_;
    std::filesystem::rename(partial, image);

    const std::string program = home + "/translate";
    const char* arguments[] = {program.c_str(), image.c_str(), output.c_str(), kernel.c_str(), {}};
    pid_t child;
    if (!posix_spawn(&child, arguments[0], {}, {}, const_cast<char**>(arguments), environ)) {
      while (waitpid(child, nullptr, 0) < 0 && errno == EINTR) continue;
    }
    if (!std::filesystem::exists(output)) emulator::Fail("cannot translate ", image, " ", kernel);
    return output;
  }

  std::string_view code_;
  std::string copy_, folder_;
  std::mutex mutex_;
  std::map<std::string, const Kernel*> kernels_;
  std::map<std::string, std::optional<Variable>> variables_[emulator::kDevices];
};

// A kernel, or one of the variables that a program registers.
struct CUfunc_st {
  CUmod_st* module;
  std::string name;
  // A kernel has to ask for more than 48 KiB, on each GPU.
  int allowed_dynamic_bytes[emulator::kDevices] = {};
};

namespace emulator {

using Module = CUmod_st;
using Symbol = CUfunc_st;

}  // namespace emulator
