#include "sinks/brokers/spool_format.hpp"

#include <fmt/core.h>

#include <array>

#include "base/disk_cache.hpp"
#include "base/text/strings.hpp"

namespace framejet {
namespace {

struct RecordView {
  std::array<std::string_view, 3> fields;
  std::size_t size = 0;
};

std::optional<RecordView> view_record(std::string_view bytes) {
  std::string_view rest = bytes;
  const auto take_word = [&] {
    const std::string_view word = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(word.size() + 1, rest.size()));
    return word;
  };
  take_word();  // Skips the state byte.
  const std::string_view checksum = take_word();
  const std::string_view checked = rest;
  const std::array lengths{take_word(), take_word(), take_word()};
  RecordView view;
  for (std::size_t i = 0; i < lengths.size(); ++i) {
    const std::size_t length = parse_integer<std::size_t>(lengths[i]).value_or(rest.npos);
    if (length > rest.size()) {
      return std::nullopt;
    }
    view.fields[i] = rest.substr(0, length);
    rest.remove_prefix(length);
  }
  view.size = bytes.size() - rest.size();
  const bool is_whole = checksum == content_hash(checked.substr(0, checked.size() - rest.size()));
  return is_whole ? std::optional(view) : std::nullopt;
}

}  // namespace

std::string encode_spool_record(const SpoolRecord& record) {
  const std::string checked =
      fmt::format("{} {} {} {}{}{}", record.topic.size(), record.key.size(), record.payload.size(),
                  record.topic, record.key, record.payload);
  return fmt::format("\n+ {} {}", content_hash(checked), checked);
}

std::optional<SpoolRecord> decode_spool_record(std::string_view bytes) {
  const std::optional<RecordView> view = view_record(bytes);
  if (!view) {
    return std::nullopt;
  }
  const auto& [topic, key, payload] = view->fields;
  return SpoolRecord{std::string(topic), std::string(key), std::string(payload)};
}

SpoolIndex index_spool_segment(std::string_view content) {
  SpoolIndex index;
  for (std::size_t at = content.find('\n'); at != content.npos; at = content.find('\n', at)) {
    const std::string_view rest = content.substr(at);
    const std::optional<RecordView> view = view_record(rest);
    if (!view) {
      index.damaged += rest.starts_with("\n+") ? 1 : 0;
    } else if (rest[kSpoolStateOffset] != kSpoolDelivered) {
      index.waiting.push_back(
          {static_cast<std::uint32_t>(at), static_cast<std::uint32_t>(view->size)});
    }
    at += view ? view->size : 1;
  }
  return index;
}

}  // namespace framejet
