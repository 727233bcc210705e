#include "pages.hpp"

#include <stdexcept>

#ifdef _WIN32

#include <windows.h>

std::size_t test::page_size() { return 4096; }

char* test::reserve_pages(std::size_t bytes) {
  void* reserved = VirtualAlloc(nullptr, bytes, MEM_RESERVE, PAGE_NOACCESS);
  if (reserved == nullptr) throw std::runtime_error("VirtualAlloc failed");
  return static_cast<char*>(reserved);
}

void test::open_pages(char* first, std::size_t bytes) {
  VirtualAlloc(first, bytes, MEM_COMMIT, PAGE_READWRITE);
}

void test::release_pages(char* reserved, std::size_t /*bytes*/) {
  VirtualFree(reserved, 0, MEM_RELEASE);
}

#else

#include <sys/mman.h>
#include <unistd.h>

std::size_t test::page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

char* test::reserve_pages(std::size_t bytes) {
  void* reserved = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserved == MAP_FAILED) throw std::runtime_error("mmap failed");
  return static_cast<char*>(reserved);
}

void test::open_pages(char* first, std::size_t bytes) {
  mprotect(first, bytes, PROT_READ | PROT_WRITE);
}

void test::release_pages(char* reserved, std::size_t bytes) { munmap(reserved, bytes); }

#endif
