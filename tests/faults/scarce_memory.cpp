// Preloaded into a program, it makes one `new` in N throw, at random. N is the first byte of the file that
// SCARCE_MEMORY names, which may change meanwhile; at 0 nothing fails.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <new>
#include <random>

namespace {

const volatile uint8_t* map_odds() {
  const char* path = std::getenv("SCARCE_MEMORY");
  const int file = path != nullptr ? open(path, O_RDONLY) : -1;
  void* page = mmap(nullptr, 1, PROT_READ, MAP_SHARED, file, 0);
  if (page == MAP_FAILED) std::abort();
  close(file);
  return static_cast<const uint8_t*>(page);
}

}  // namespace

void* operator new(size_t size) {
  static const volatile uint8_t* const odds = map_odds();
  thread_local std::minstd_rand random(static_cast<unsigned>(gettid()));
  const unsigned one_in = *odds;
  void* memory = one_in != 0 && random() % one_in == 0 ? nullptr : std::malloc(size);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
