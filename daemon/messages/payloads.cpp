#include "daemon/messages/payloads.h"

#include <ctime>

#include "base/log.h"

namespace sightd {
namespace {

constexpr int kSchema = 1;

Json to_json(const ClassScore& item) {
  Json json = Json::object();
  json.set("label", item.label).set("class_id", item.class_id);
  json.set("score", Json::rounded(item.score, 4));
  return json;
}

Json to_json(const Object& object) {
  Json box = Json::array();
  for (const float edge : {object.box.x1, object.box.y1, object.box.x2, object.box.y2}) {
    box.push(Json::rounded(edge, 1));
  }
  Json json = to_json(static_cast<const ClassScore&>(object));
  json.set("box", std::move(box));
  return json;
}

template <typename Item>
Json to_json(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) {
    list.push(to_json(item));
  }
  return list;
}

}  // namespace

Json message_header(const Identity& identity, const std::string& pipeline, uint64_t seq) {
  Json json = Json::object();
  json.set("schema", kSchema).set("device", identity.device);
  if (!pipeline.empty()) {
    json.set("pipeline", pipeline);
  }
  json.set("boot", identity.boot).set("seq", seq);
  return json;
}

std::string to_timestamp(std::chrono::system_clock::time_point time) {
  using namespace std::chrono;
  const auto whole = floor<seconds>(time);
  const std::time_t since_epoch = system_clock::to_time_t(whole);
  std::tm parts{};
  ::gmtime_r(&since_epoch, &parts);
  char text[32] = {};
  std::strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &parts);
  return fmt::format("{}.{:03}Z", text, duration_cast<milliseconds>(time - whole).count());
}

Json to_json(const Latency& latency) {
  Json json = Json::object();
  json.set("preprocess", Json::rounded(latency.preprocess, 2));
  json.set("infer", Json::rounded(latency.infer, 2));
  json.set("postprocess", Json::rounded(latency.postprocess, 2));
  json.set("total", Json::rounded(latency.total, 2));
  return json;
}

std::string result_payload(Json header, const Frame& frame, const Outcome& outcome) {
  Json json = std::move(header);
  json.set("frame", frame.index).set("time", to_timestamp(frame.time));
  if (!frame.file.empty()) {
    json.set("file", frame.file);
  }
  json.set("width", frame.image.size.width).set("height", frame.image.size.height);
  json.set("backend", outcome.backend.empty() ? Json() : Json(outcome.backend));
  json.set("latency_ms", to_json(outcome.latency));
  if (!outcome.error.empty()) {
    json.set("error", log::scrub(outcome.error));
  } else if (outcome.result.kind == Result::Kind::kClasses) {
    json.set("classes", to_json(outcome.result.classes));
  } else {
    json.set("objects", to_json(outcome.result.objects));
  }
  return json.dump();
}

}  // namespace sightd
