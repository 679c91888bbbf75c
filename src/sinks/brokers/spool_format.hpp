#pragma once

// A spool's segment file, version 1. After its first line, each record is
//
//     \n+ CHECKSUM TOPIC_BYTES KEY_BYTES PAYLOAD_BYTES TopicKeyPayload
//
// The checksum is of all that follows its space. The '+' is overwritten with '-' on delivery.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace framejet {

struct SpoolRecord {
  std::string topic;  ///< The destination, in the protocol's own terms.
  std::string key;
  std::string payload;
};

inline constexpr std::string_view kSpoolMagic = "framejet spool ";
inline constexpr std::string_view kSpoolHeader = "framejet spool 1";
/// The offset of a record's state byte, and that byte's value after delivery.
inline constexpr int kSpoolStateOffset = 1;
inline constexpr char kSpoolDelivered = '-';

std::string encode_spool_record(const SpoolRecord& record);
/// Empty unless `bytes` begin with a whole record.
std::optional<SpoolRecord> decode_spool_record(std::string_view bytes);

struct SpoolExtent {
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
};

struct SpoolIndex {
  std::vector<SpoolExtent> waiting;
  int damaged = 0;  ///< Records that were waiting, but are cut short or fail their checksum.
};

/// Finds a segment's undelivered records. Damage loses only the records that it touches.
SpoolIndex index_spool_segment(std::string_view content);

}  // namespace framejet
