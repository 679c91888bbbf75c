// libjpeg decodes JPEGs, since FFmpeg cannot tell a truncated file from one that only lacks its end
// marker, has no arithmetic coding, and gets some colour spaces wrong.

#include <algorithm>
#include <csetjmp>
#include <cstdio>

// libjpeg's headers need <cstdio>, and must stay in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "media/image/exif.hpp"
#include "media/image/formats.hpp"
#include "media/image/jpeg_parts.hpp"
#include "media/pixels/pixel_format.hpp"

namespace framejet {
namespace {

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
