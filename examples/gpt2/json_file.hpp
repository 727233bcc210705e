// A file of the model's that holds a JSON object, and errors that name it.
#pragma once

#include <fstream>
#include <nlohmann/json.hpp>
#include <string>

namespace gpt2 {

using nlohmann::json;

[[noreturn]] inline void fail(const std::string& path, const std::string& fault) {
  throw std::runtime_error(path + " " + fault);
}

inline std::ifstream open(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(path, "is missing or cannot be read");
  return file;
}

inline json read_json_object(const std::string& path) {
  json object;
  try {
    object = json::parse(open(path));
  } catch (const json::exception& error) {
    fail(path, std::string("is not JSON: ") + error.what());
  }
  if (!object.is_object()) fail(path, "is not a JSON object");
  return object;
}

}  // namespace gpt2
