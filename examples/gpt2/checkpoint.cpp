#include "checkpoint.hpp"

#include <filesystem>
#include <set>
#include <sstream>

namespace gpt2 {
namespace {

// Each wrapper puts its name before those of its tensors: torch.compile, which may also wrap a
// single block, DistributedDataParallel, and the model that has the head.
std::string unwrapped(const std::string& name) {
  std::istringstream parts(name);
  std::string kept;
  for (std::string part; std::getline(parts, part, '.');) {
    if (part == "_orig_mod" || part == "module" || part == "transformer") continue;
    kept += (kept.empty() ? "" : ".") + part;
  }
  return kept;
}

template <class Stored>
matrix read_as(std::ifstream& file, long rows, long cols) {
  Eigen::Matrix<Stored, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor> values(rows, cols);
  file.read(reinterpret_cast<char*>(values.data()), values.size() * long{sizeof(Stored)});
  return values.template cast<float>();
}

struct element_type {
  unsigned long bytes;
  matrix (*read)(std::ifstream&, long, long);
};

const std::map<json, element_type> element_types{{"F64", {8, read_as<double>}},
                                                 {"F32", {4, read_as<float>}},
                                                 {"F16", {2, read_as<Eigen::half>}},
                                                 {"BF16", {2, read_as<Eigen::bfloat16>}}};

}  // namespace

checkpoint::checkpoint(const std::string& folder) : path_(folder + "/model.safetensors") {
  const std::string index_path = path_ + ".index.json";
  if (std::filesystem::exists(path_) || !std::filesystem::exists(index_path)) {
    add_file(path_);
    return;
  }
  path_ = index_path;
  const json files = read_json_object(path_).value("weight_map", json());
  if (!files.is_object()) fail(path_, "has no usable weight_map");
  std::set<std::string> shards;
  for (const auto& item : files.items()) {
    if (!item.value().is_string()) fail(path_, "names no file for " + item.key());
    shards.insert(folder + "/" + item.value().get<std::string>());
  }
  for (const std::string& shard : shards) add_file(shard);
}

// Eight bytes of length, a JSON table of that length, and then the tensors.
void checkpoint::add_file(const std::string& path) {
  std::ifstream file = open(path);
  const long size = file.seekg(0, std::ios::end).tellg();
  long length = 0;
  file.seekg(0).read(reinterpret_cast<char*>(&length), sizeof length);
  if (!file || length < 2 || length > 100'000'000 || file.peek() != '{')
    fail(path, "is not a safetensors file");
  const long start = 8 + length;
  if (start > size) fail(path, "is cut short, within its header");
  std::string header(static_cast<std::size_t>(length), ' ');
  file.read(header.data(), length);
  const json table = json::parse(header, nullptr, false);
  if (!table.is_object()) fail(path, "is not a safetensors file: its header is not JSON");
  for (const auto& item : table.items()) {
    if (item.key() == "__metadata__") continue;
    const std::string name = unwrapped(item.key());
    if (!tensors_.emplace(name, tensor{path, start, size - start, item.value()}).second)
      fail(path_, "has " + name + " twice");
  }
}

matrix checkpoint::read(const std::string& name, long rows, long cols) const {
  if (!has(name)) fail(path_, "does not hold GPT-2: it has no " + name);
  const tensor& found = tensors_.at(name);
  const auto field = [&](const std::string& key) {
    if (!found.entry.contains(key)) fail(found.path, "has no " + key + " for " + name);
    return found.entry[key];
  };

  const auto type = element_types.find(field("dtype"));
  if (type == element_types.end()) {
    fail(found.path,
         "has " + name + " as " + field("dtype").dump() + ", not as F64, F32, F16 or BF16");
  }
  const json shape = rows == 0 ? json::array({cols}) : json::array({rows, cols});
  if (field("shape") != shape) {
    fail(found.path, "has " + name + " of shape " + field("shape").dump() +
                         ", but config.json makes it " + shape.dump());
  }
  rows = std::max(rows, 1L);
  const json ends = field("data_offsets");
  if (!ends.is_array() || ends.size() != 2 || !ends[0].is_number_unsigned() ||
      !ends[1].is_number_unsigned() || ends[0] > ends[1] ||
      ends[1].get<unsigned long>() - ends[0].get<unsigned long>() !=
          type->second.bytes * static_cast<unsigned long>(rows * cols)) {
    fail(found.path, "has damaged offsets for " + name);
  }
  if (ends[1].get<unsigned long>() > static_cast<unsigned long>(found.data_size))
    fail(found.path, "is cut short, before the end of " + name);

  std::ifstream file = open(found.path);
  file.seekg(found.data_start + ends[0].get<long>());
  matrix values = type->second.read(file, rows, cols);
  if (!file) fail(found.path, "cannot be read");
  return values;
}

}  // namespace gpt2
