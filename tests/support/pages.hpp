// Memory straight from the operating system, where a stray access faults.
#pragma once

#include <cstddef>

namespace test {

std::size_t page_size();

// Addresses that take no memory, and fault until they are opened.
char* reserve_pages(std::size_t bytes);
void open_pages(char* first, std::size_t bytes);
void release_pages(char* reserved, std::size_t bytes);

}  // namespace test
