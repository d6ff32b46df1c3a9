#include "daemon/messages/payloads.h"

#include <ctime>
#include <utility>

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

Json coordinates(std::span<const Point> points) {
  Json list = Json::array();
  for (const Point point : points) {
    list.push(Json::rounded(point.x, 1)).push(Json::rounded(point.y, 1));
  }
  return list;
}

void add_reading(Json& json, const Reading& reading) {
  json.set("text", reading.text).set("text_score", Json::rounded(reading.score, 4));
}

void add_result(Json& json, const Result& result);

Json to_json(const Object& object) {
  Json json = to_json(static_cast<const ClassScore&>(object));
  const Point corners[] = {{object.box.x1, object.box.y1}, {object.box.x2, object.box.y2}};
  json.set("box", coordinates(corners));
  if (!object.points.empty()) {
    json.set("points", coordinates(object.points));
  }
  if (object.quad) {
    json.set("quad", coordinates(*object.quad));
  }
  if (!object.reading.text.empty()) {
    add_reading(json, object.reading);
  }
  if (!object.stages.empty()) {
    Json stages = Json::object();
    for (const StageResult& stage : object.stages) {
      Json result = Json::object();
      add_result(result, stage.result);
      stages.set(stage.name, std::move(result));
    }
    json.set("stages", std::move(stages));
  }
  return json;
}

Json to_json(float value) { return Json::shortest(value); }
Json to_json(int64_t value) { return value; }
Json to_json(const RawTensor& tensor);

template <typename Item>
Json to_json(const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) {
    list.push(to_json(item));
  }
  return list;
}

Json to_json(const RawTensor& tensor) {
  const Shape& shape = tensor.type.shape;
  Json json = Json::object();
  json.set("name", tensor.name).set("dtype", name_of(tensor.type.dtype));
  json.set("shape", to_json(std::vector<int64_t>(shape.begin(), shape.end())));
  std::visit(
      [&](const auto& values) {
        json.set("truncated", std::cmp_less(values.size(), shape.elements()));
        json.set("values", to_json(values));
      },
      tensor.values);
  return json;
}

void add_result(Json& json, const Result& result) {
  switch (result.kind) {
    case Result::Kind::kObjects:
      json.set("objects", to_json(result.objects));
      break;
    case Result::Kind::kClasses:
      json.set("classes", to_json(result.classes));
      break;
    case Result::Kind::kText:
      add_reading(json, result.reading);
      break;
    case Result::Kind::kTensors:
      json.set("tensors", to_json(result.tensors));
      break;
  }
  if (result.skipped_crops > 0) {
    json.set("skipped_crops", result.skipped_crops);
  }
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
  } else {
    add_result(json, outcome.result);
  }
  return json.dump();
}

}  // namespace sightd
