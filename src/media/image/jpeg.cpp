// libjpeg decodes JPEGs, since FFmpeg cannot tell a truncated file from one that only lacks its end
// marker, has no arithmetic coding, and gets some colour spaces wrong.

#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <string_view>
#include <vector>

// libjpeg's headers need <cstdio>, and must stay in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "base/picture.hpp"
#include "media/byte_order.hpp"
#include "media/file_types.hpp"
#include "media/image/exif.hpp"
#include "media/image/formats.hpp"
#include "media/pixels/pixel_format.hpp"

namespace framejet {
namespace {

/// One JPEG within a file, as its markers describe it.
struct JpegPart {
  std::string_view bytes;
  bool has_end_marker = false;
  Size size;
  int components = 0;
  bool is_8_bit_dct = true;  ///< False for 12-bit and lossless coding.
  bool is_arithmetic = false;
  std::string_view exif;
  std::string_view picture_index;  ///< The tags of the Multi-Picture Format.
  /// The metadata mentions gain maps, depth maps or mattes: this JPEG is one, or precedes one.
  bool mentions_auxiliary_images = false;
};

constexpr std::string_view kAuxiliaryNamespaces[] = {
    "http://ns.adobe.com/hdr-gain-map/", "http://ns.apple.com/pixeldatainfo/",
    "http://ns.apple.com/HDRGainMap/",   "http://ns.google.com/photos/1.0/container/",
    "http://ns.google.com/photos/dd/",   "urn:iso:std:iso:ts:21496"};

bool is_frame_header(int marker) {
  constexpr int kJpegLs = 0xf7;
  const bool is_table = marker == 0xc4 || marker == 0xc8 || marker == 0xcc;
  return (marker >= 0xc0 && marker <= 0xcf && !is_table) || marker == kJpegLs;
}

void read_jpeg_segment(int marker, std::string_view payload, JpegPart& part) {
  constexpr int kApp1 = 0xe1;
  constexpr int kApp2 = 0xe2;
  if (is_frame_header(marker) && part.components == 0 && payload.size() >= 6) {
    part.size = {static_cast<int>(big_endian(payload.substr(3, 2))),
                 static_cast<int>(big_endian(payload.substr(1, 2)))};
    part.components = static_cast<unsigned char>(payload[5]);
    part.is_8_bit_dct = payload[0] == 8 && marker % 4 != 3;
    part.is_arithmetic = marker > 0xc8;
  } else if (marker == kApp1 && payload.starts_with("Exif")) {
    part.exif = part.exif.empty() ? payload : part.exif;
  } else if (marker == kApp2 && payload.starts_with("MPF")) {
    part.picture_index = bytes_at(payload, 4);
  } else if (marker == kApp1 || marker == kApp2) {
    part.mentions_auxiliary_images |= std::ranges::any_of(
        kAuxiliaryNamespaces, [&](auto name) { return payload.find(name) != payload.npos; });
  }
}

/// Parses the first JPEG in `content`. Segments are skipped by length, as they may hold thumbnails.
JpegPart read_jpeg_part(std::string_view content) {
  constexpr int kFirstRestart = 0xd0;
  constexpr int kStart = 0xd8;
  constexpr int kEnd = 0xd9;
  JpegPart part{.bytes = content};
  for (std::size_t at = 2; (at = content.find('\xff', at)) < content.size() - 1;) {
    const int marker = static_cast<unsigned char>(content[at + 1]);
    if (marker == kStart || marker == kEnd) {
      part.has_end_marker = marker == kEnd;
      part.bytes = content.substr(0, part.has_end_marker ? at + 2 : at);
      break;
    }
    if (marker < 0xc0 || marker == 0xff || (marker >= kFirstRestart && marker < kStart)) {
      ++at;  // Coded data, padding and restart markers have no length.
      continue;
    }
    const std::string_view rest = bytes_at(content, at + 2);
    const std::size_t length = big_endian(rest.substr(0, 2));
    read_jpeg_segment(marker, bytes_at(rest.substr(0, length), 2), part);
    at += 2 + length;
  }
  return part;
}

std::string_view bytes_after(std::string_view content, const JpegPart& part) {
  constexpr std::string_view kPadding("\0\r\n", 3);
  const std::size_t end = part.bytes.data() + part.bytes.size() - content.data();
  return bytes_at(content, content.find_first_not_of(kPadding, end));
}

/// Follows the index of the Multi-Picture Format (CIPA DC-007).
void add_indexed_pages(std::string_view content, std::vector<JpegPart>& pages) {
  constexpr int kEntriesTag = 0xb002;
  constexpr std::size_t kEntryBytes = 16;
  constexpr std::uint64_t kUndefinedClass = 0;
  constexpr std::uint64_t kMultiFrameClass = 2;
  const JpegPart first = pages.front();
  JpegPart part = first;
  const TagDirectory index(first.picture_index);
  const std::string_view origin = content.substr(first.picture_index.data() - content.data());
  for (std::string_view entry = bytes_at(index.values(kEntriesTag), kEntryBytes);
       entry.size() >= kEntryBytes; entry.remove_prefix(kEntryBytes)) {
    const std::uint64_t kind = index.number(entry.substr(0, 4)) >> 16 & 0xff;
    std::string_view bytes = bytes_at(origin, index.number(entry.substr(8, 4)));
    if (image_type(bytes) != ImageType::kJpeg || bytes.data() <= part.bytes.data()) {
      // Pillow writes wrong offsets from the fourth picture on.
      bytes = bytes_after(content, part);
    }
    // An editor may have removed the other pictures but kept the index.
    if (image_type(bytes) != ImageType::kJpeg) {
      return;
    }
    part = read_jpeg_part(bytes);
    // Pillow's pictures and phones' grey gain maps both have kUndefinedClass, so check the content.
    const bool is_auxiliary =
        part.mentions_auxiliary_images || (part.components == 1 && first.components > 1);
    if (kind == kMultiFrameClass || (kind == kUndefinedClass && !is_auxiliary)) {
      pages.push_back(part);
    }
  }
}

void add_appended_pages(std::string_view content, std::vector<JpegPart>& pages) {
  const Size first = pages.front().size;
  for (JpegPart part = pages.front(); !part.mentions_auxiliary_images;) {
    const std::string_view bytes = bytes_after(content, part);
    if (image_type(bytes) != ImageType::kJpeg) {
      return;
    }
    part = read_jpeg_part(bytes);
    const bool is_preview =
        part.has_end_marker && part.size.width < first.width && part.size.height < first.height;
    if (!is_preview && !part.mentions_auxiliary_images) {
      pages.push_back(part);
    }
  }
}

/// Returns the first JPEG and any further real pictures: an MPO's other views, or Motion JPEG
/// frames. Previews and auxiliary images are skipped.
std::vector<JpegPart> find_jpeg_pages(std::string_view content) {
  std::vector<JpegPart> pages{read_jpeg_part(content)};
  if (pages.front().picture_index.empty()) {
    add_appended_pages(content, pages);
  } else {
    add_indexed_pages(content, pages);
  }
  return pages;
}

class JpegDecoder {
 public:
  explicit JpegDecoder(const JpegPart& part) : part_(part) {
    info_.err = jpeg_std_error(&errors_);
    info_.client_data = this;
    errors_.error_exit = leave;
    errors_.emit_message = note_warning;
  }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;
  ~JpegDecoder() { jpeg_destroy_decompress(&info_); }

  Page decode() {
    call([&] {
      jpeg_create_decompress(&info_);
      jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(part_.bytes.data()),
                   part_.bytes.size());
      jpeg_read_header(&info_, TRUE);
    });
    const Size size{static_cast<int>(info_.image_width), static_cast<int>(info_.image_height)};
    check_picture_size(size);
    if (info_.out_color_space == JCS_UNKNOWN) {
      throw undecodable_image_error(ImageType::kJpeg, "it is neither grey, RGB nor CMYK");
    }
    Page page{make_8_bit_frame(size, info_.num_components)};
    call([&] { read_rows(*page.pixels); });

    // Arithmetic-coded data may end at any byte, so only the end marker proves it complete.
    if (!part_.has_end_marker && (is_damaged_ || part_.is_arithmetic || !has_all_scans())) {
      throw truncated_image_error(ImageType::kJpeg);
    }
    if (info_.out_color_space == JCS_CMYK) {
      inverted_cmyk_to_rgb(*page.pixels);  // Adobe stores CMYK inverted, and other writers follow.
    }
    page.is_damaged = is_damaged_;
    return page;
  }

 private:
  /// libjpeg reports errors by longjmp, so `function` must not hold objects with destructors.
  template <typename Function>
  void call(const Function& function) {
    if (setjmp(failure_) == 0) {
      function();
      return;
    }
    char cause[JMSG_LENGTH_MAX] = {};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&info_), cause);
    throw ran_out_ ? truncated_image_error(ImageType::kJpeg)
                   : undecodable_image_error(ImageType::kJpeg, cause);
  }

  static void leave(j_common_ptr info) {
    std::longjmp(static_cast<JpegDecoder*>(info->client_data)->failure_, 1);
  }

  static void note_warning(j_common_ptr info, int /*level*/) {
    JpegDecoder& self = *static_cast<JpegDecoder*>(info->client_data);
    const int code = info->err->msg_code;
    self.ran_out_ |= code == JWRN_JPEG_EOF;
    self.is_damaged_ |=
        code == JWRN_HIT_MARKER || code == JWRN_MUST_RESYNC || code == JWRN_HUFF_BAD_CODE;
  }

  void read_rows(AVFrame& frame) {
    jpeg_start_decompress(&info_);
    while (info_.output_scanline < info_.output_height) {
      JSAMPROW row = frame.data[0] + std::ptrdiff_t{frame.linesize[0]} * info_.output_scanline;
      jpeg_read_scanlines(&info_, &row, 1);
    }
  }

  /// libjpeg gives no warning for a file that is truncated between two scans.
  bool has_all_scans() const {
    for (int i = 0; i < info_.num_components; ++i) {
      // In a progressive file, coef_bits counts each coefficient's bits that are still missing.
      const bool is_coarse =
          info_.coef_bits != nullptr && std::ranges::count(info_.coef_bits[i], 0) < DCTSIZE2;
      if (is_coarse || info_.comp_info[i].quant_table == nullptr) {
        return false;
      }
    }
    return true;
  }

  const JpegPart& part_;
  jpeg_decompress_struct info_{};
  jpeg_error_mgr errors_{};
  std::jmp_buf failure_{};
  bool ran_out_ = false;
  bool is_damaged_ = false;
};

class JpegFile final : public ImageFile {
 public:
  explicit JpegFile(std::string_view content) : parts_(find_jpeg_pages(content)) {}

  int page_count() const override { return static_cast<int>(parts_.size()); }

  Page decode(int page) override {
    const JpegPart& part = parts_[page];
    if (!part.is_8_bit_dct && !part.has_end_marker) {
      throw truncated_image_error(ImageType::kJpeg);
    }
    // Before version 3, libjpeg-turbo has neither 12-bit nor lossless coding.
    Page decoded = part.is_8_bit_dct ? JpegDecoder(part).decode()
                                     : open_with_ffmpeg(ImageType::kJpeg, {part.bytes})->decode(0);
    decoded.orientation = exif_orientation(part.exif);
    return decoded;
  }

 private:
  std::vector<JpegPart> parts_;
};

}  // namespace

std::unique_ptr<ImageFile> open_jpeg(std::string_view content) {
  return std::make_unique<JpegFile>(content);
}

}  // namespace framejet
