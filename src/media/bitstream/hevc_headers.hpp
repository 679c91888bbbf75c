#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "media/bitstream/bit_reader.hpp"
#include "media/bitstream/nal_units.hpp"

namespace framejet {

/// An entry of a reference picture set: a picture that the decoder is to keep.
struct HevcReference {
  /// Its order count less that of the present picture, or else the low bits of its own.
  std::int64_t order = 0;
  bool is_used = false;  ///< By the present picture, and not only by later ones.
  bool has_only_low_bits = false;
};

struct HevcPicture {
  bool begins_sequence = false;  ///< IDR or BLA.
  bool is_random_access = false;
  bool is_skipped_leading = false;  ///< RASL: it may need pictures from before the last entry.
  bool is_order_anchor = false;     ///< The standard's prevTid0Pic for those after it.
  bool is_intra = false;
  int poc_lsb_bits = 0;
  std::int64_t poc_lsb = 0;
  std::vector<HevcReference> references;
  /// From a recovery point: so much further on in the order, the picture is whole.
  std::optional<std::int64_t> recovery_distance;
};

/// Reads as much of HEVC's syntax (its section 7.3) as tells which pictures each one needs.
class HevcHeaders {
 public:
  /// Keeps a parameter set, and ignores any other unit.
  void add_parameter_set(std::string_view unit);
  /// Nothing if the packet has no first slice, or one whose header cannot be read.
  std::optional<HevcPicture> read(NalUnits units);

 private:
  struct Sps {
    bool has_separate_planes = false;
    int poc_lsb_bits = 0;
    std::vector<std::vector<HevcReference>> short_term_sets;
    bool has_long_term = false;
    std::vector<HevcReference> long_term;
  };
  struct Pps {
    int sps_id = 0;
    bool has_output_flag = false;
    int extra_bits = 0;
  };

  void read_sps(BitReader in);
  std::optional<HevcPicture> read_slice(std::string_view unit) const;
  static void read_references(BitReader& in, const Sps& sps, HevcPicture& picture);

  std::array<std::optional<Sps>, 16> sps_;
  std::array<std::optional<Pps>, 64> pps_;
};

}  // namespace framejet
