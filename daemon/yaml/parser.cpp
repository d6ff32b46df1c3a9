#include "daemon/yaml/parser.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/node/node.h>
#include <yaml-cpp/parser.h>

#include <bit>
#include <filesystem>
#include <map>
#include <optional>
#include <sstream>

#include "base/encoding.h"
#include "base/file.h"

namespace sightd::yaml {
namespace {

using Kind = Node::Kind;

enum class Author { kPerson, kTool };

class Source {
 public:
  Source(const std::string& text, Origin origin, bool is_file)
      : origin_(std::make_shared<Origin>(std::move(origin))), is_file_(is_file) {
    std::istringstream stream(text);
    for (std::string line; std::getline(stream, line);) {
      lines_.push_back(line);
    }
  }

  // Lines and columns count from 0 here, as in yaml-cpp.
  Place place(int line, int column) const { return {origin_, is_file_ ? line + 1 : 0, column + 1}; }

  std::string_view rest_of_line(int line, int column) const {
    if (line < 0 || static_cast<size_t>(line) >= lines_.size()) {
      return {};
    }
    const std::string_view text = lines_[line];
    return text.substr(std::min<size_t>(std::max(column, 0), text.size()));
  }

  // Finds the characters that look like the spaces which YAML needs, but aren't.
  void check_spaces() const {
    for (size_t i = 0; i < lines_.size(); ++i) {
      const std::string& line = lines_[i];
      const size_t content = line.find_first_not_of(" \t");
      if (content == line.npos || line[content] == '#') {
        continue;
      }
      if (line.find('\t') < content) {
        refuse_at(place(i, line.find('\t')), "YAML can't be indented with tabs; use spaces");
      }
      const size_t odd = line.find("\u00a0");
      if (odd != line.npos && (odd == content || odd - 1 == line.find(':'))) {
        refuse_at(place(i, odd), "this is a no-break space, as web pages have; use a plain one");
      }
    }
  }

 private:
  std::shared_ptr<const Origin> origin_;
  bool is_file_;
  std::vector<std::string> lines_;
};

// yaml-cpp would read on into the following lines, and swallow their keys.
bool leaves_quote_open(std::string_view line) {
  if (line.starts_with('&')) {
    line.remove_prefix(std::min(line.find_first_not_of(' ', line.find(' ')), line.size()));
  }
  if (!line.starts_with('"') && !line.starts_with('\'')) {
    return false;
  }
  const std::string_view escape = line[0] == '"' ? "\\" : "''";
  for (size_t i = 1; i < line.size(); ++i) {
    if (line.substr(i).starts_with(escape)) {
      ++i;
    } else if (line[i] == line[0]) {
      return false;
    }
  }
  return true;
}

// yaml-cpp 0.7 writes the escapes \_ and \N, which dictionaries use, as single bytes of Latin-1.
std::string with_escapes_as_utf8(const std::string& value) {
  std::string text;
  int expected = 0;  // The bytes left of the character in hand.
  for (const char character : value) {
    const int ones = std::countl_one(static_cast<uint8_t>(character));
    if (ones == 1 && expected == 0) {
      text += '\xC2';
    }
    expected = std::max((ones == 1 ? expected : ones) - 1, 0);
    text += character;
  }
  return text;
}

// The map's own keys win, then those of the earlier sources.
void merge_into(Node& map, const Node& source) {
  if (source.kind == Kind::kList) {
    for (const Node& item : source.items) {
      merge_into(map, item);
    }
    return;
  }
  if (source.kind != Kind::kMap) {
    refuse_at(source.place, "<< must be given a map, or a list of maps");
  }
  for (const Node& item : source.items) {
    if (map.find(item.key) == nullptr) {
      map.items.push_back(item);
    }
  }
}

// Builds from events, because yaml-cpp's own tree hides duplicates and may hold cycles.
class TreeBuilder final : public YAML::EventHandler {
 public:
  TreeBuilder(const Source& source, Author author) : source_(source), author_(author) {
    root_.place = source.place(0, 0);
  }

  Node take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    document_ = place_of(mark);
    charge({}, document_, 0);
  }
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    finish(start(Kind::kNull, mark, "?", ""), anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& value) override {
    if (author_ == Author::kPerson &&
        leaves_quote_open(source_.rest_of_line(mark.line, mark.column))) {
      refuse_at(place_of(mark), "this quote is not closed on its line");
    }
    finish(start(Kind::kScalar, mark, tag, with_escapes_as_utf8(value)), anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) {
      refuse_at(place_of(mark), "an alias can't be used inside its own anchor");
    }
    charge(found->second, place_of(mark), open_.size());
    finish(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({start(Kind::kList, mark, tag, ""), anchor});
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open_.push_back({start(Kind::kMap, mark, tag, ""), anchor});
  }
  void OnMapEnd() override { close(); }

 private:
  struct Open {
    Node node;
    YAML::anchor_t anchor;
    std::optional<Node> key;
  };

  Place place_of(const YAML::Mark& mark) const { return source_.place(mark.line, mark.column); }

  Node start(Kind kind, const YAML::Mark& mark, const std::string& tag, const std::string& text) {
    Node node{kind, place_of(mark), text};
    if (tag != "?" && tag != "!" && !tag.starts_with("tag:yaml.org,2002:")) {
      refuse_at(node.place, "tags are not supported; quote a value that starts with \"!\"");
    }
    charge(node, node.place, open_.size());
    return node;
  }

  void charge(const Node& node, const Place& place, size_t depth) {
    bytes_ += node.text.size() + node.key.size();
    const size_t most = author_ == Author::kTool ? kMaxExportedNodes : kMaxNodes;
    if (++nodes_ > most || bytes_ > kMaxBytes) {
      refuse_at(place, "with its aliases, this is over the limit of {} values or {} bytes", most,
                kMaxBytes);
    }
    if (depth > kMaxDepth) {
      refuse_at(place, "this is nested deeper than the limit of {} levels", kMaxDepth);
    }
    for (const Node& item : node.items) {
      charge(item, place, depth + 1);
    }
  }

  void close() {
    Open closed = std::move(open_.back());
    open_.pop_back();
    if (const Node* found = closed.node.find("<<")) {
      const Node merged = *found;
      std::erase_if(closed.node.items, [](const Node& item) { return item.key == "<<"; });
      merge_into(closed.node, merged);
    }
    finish(std::move(closed.node), closed.anchor);
  }

  void finish(Node node, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      anchors_[anchor] = node;
    }
    if (open_.empty()) {
      set_root(std::move(node));
    } else if (open_.back().node.kind == Kind::kList) {
      open_.back().node.items.push_back(std::move(node));
    } else {
      add_to_map(open_.back(), std::move(node));
    }
  }

  void set_root(Node node) {
    if (node.kind == Kind::kNull) {
      return;  // A stray "---".
    }
    if (root_.kind != Kind::kNull) {
      refuse_at(document_, "a second document starts here, but a file holds only one");
    }
    root_ = std::move(node);
  }

  static void add_to_map(Open& map, Node node) {
    if (map.key) {
      node.key = map.key->text;
      node.key_place = map.key->place;
      if (node.kind == Kind::kNull) {
        node.place = node.key_place;  // yaml-cpp points at whatever comes next.
      }
      map.node.items.push_back(std::move(node));
      map.key.reset();
      return;
    }
    if (node.kind != Kind::kScalar || node.text.size() > kMaxKeyBytes) {
      refuse_at(node.place, "a key must be text of at most {} bytes", kMaxKeyBytes);
    }
    if (const Node* first = map.node.find(node.text)) {
      refuse_at(node.place, "duplicate key \"{}\"; it is also on line {}", node.text,
                first->key_place.line);
    }
    map.key = std::move(node);
  }

  const Source& source_;
  Author author_;
  Node root_;
  Place document_;
  std::vector<Open> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  size_t nodes_ = 0;
  size_t bytes_ = 0;
};

Node parse(const std::string& text, Origin origin, bool is_file, Author author) {
  const bool may_have_tabs = author == Author::kTool && origin.name.ends_with(".json");
  const Source source(text, std::move(origin), is_file);
  if (!may_have_tabs) {
    source.check_spaces();
  }
  TreeBuilder builder(source, author);
  try {
    std::istringstream stream(text);
    for (YAML::Parser parser(stream); parser.HandleNextDocument(builder);) {
    }
  } catch (const YAML::Exception& error) {
    const bool has_variable = source.rest_of_line(error.mark.line, 0).find("${") != text.npos;
    refuse_at(source.place(error.mark.line, error.mark.column), "not valid YAML: {}{}", error.msg,
              has_variable ? "; inside { } or [ ], put \"${NAME}\" in quotes" : "");
  }
  Node root = builder.take_root();
  assign_paths(root, "");
  return root;
}

Node parse_file_by(Author author, const std::string& path) {
  return parse(decode_text(read_file(path, kMaxBytes), path),
               {path, std::filesystem::path(path).parent_path()}, true, author);
}

}  // namespace

Node parse_file(const std::string& path) { return parse_file_by(Author::kPerson, path); }

Node parse_exported_file(const std::string& path) { return parse_file_by(Author::kTool, path); }

Node parse_flag(const std::string& text, const std::string& flag) {
  return parse(text, {flag}, false, Author::kPerson);
}

}  // namespace sightd::yaml
