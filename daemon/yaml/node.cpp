#include "daemon/yaml/node.h"

#include <utility>

namespace sightd::yaml {

std::string to_string(const Place& place) {
  const std::string& name = place.origin->name;
  return place.line == 0 ? name : fmt::format("{}:{}:{}", name, place.line, place.column);
}

const Node* Node::find(std::string_view name) const {
  for (const Node& item : items) {
    if (kind == Kind::kMap && item.key == name) {
      return &item;
    }
  }
  return nullptr;
}

Node* Node::find(std::string_view name) {
  return const_cast<Node*>(std::as_const(*this).find(name));
}

Node& Node::put(Node item) {
  kind = Kind::kMap;
  Node* existing = find(item.key);
  return existing != nullptr ? *existing = std::move(item) : items.emplace_back(std::move(item));
}

void assign_paths(Node& node, const std::string& path) {
  node.path = path;
  for (size_t i = 0; i < node.items.size(); ++i) {
    Node& item = node.items[i];
    assign_paths(item, node.kind == Node::Kind::kList
                           ? fmt::format("{}[{}]", path, i)
                           : fmt::format("{}{}{}", path, path.empty() ? "" : ".", item.key));
  }
}

}  // namespace sightd::yaml
