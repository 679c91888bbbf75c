// libheif decodes HEIC and AVIF, since FFmpeg does not join the tiles that phones store.

#include <libheif/heif.h>

#include <algorithm>
#include <mutex>
#include <span>

#include "media/image/formats.hpp"
#include "media/image/heif_boxes.hpp"
#include "media/pixels/pixel_format.hpp"

namespace framejet {
namespace {

class HeifFile final : public ImageFile {
 public:
  HeifFile(ImageType type, std::string_view content) : type_(type), content_(content) {
#if LIBHEIF_NUMERIC_VERSION >= 0x010d0000
    static std::once_flag once;
    std::call_once(once, heif_init, nullptr);  // Loads libheif's decoder plugins.
#endif
    const std::set<std::uint32_t> extras = detach_heif_extras(content_);
    context_.reset(av::allocated(heif_context_alloc()));
    check(heif_context_read_from_memory_without_copy(context_.get(), content_.data(),
                                                     content_.size(), nullptr));
    heif_item_id primary = 0;
    check(heif_context_get_primary_image_ID(context_.get(), &primary));
    const int count = heif_context_get_number_of_top_level_images(context_.get());
    items_.resize(count);
    heif_context_get_list_of_top_level_image_IDs(context_.get(), items_.data(), count);
    std::erase_if(items_, [&](heif_item_id id) { return id == primary || extras.contains(id); });
    items_.insert(items_.begin(), primary);
  }

  int page_count() const override { return static_cast<int>(items_.size()); }

  Page decode(int page) override {
    heif_image_handle* found = nullptr;
    check(heif_context_get_image_handle(context_.get(), items_[page], &found));
    const av::Ptr<heif_image_handle, heif_image_handle_release> handle(found);
    check_picture_size(
        {heif_image_handle_get_ispe_width(found), heif_image_handle_get_ispe_height(found)});

    // libheif 1.15 ignores limited range when it converts grey to RGB, so grey is decoded as it is.
    HeifImage image;
    if (is_grey_heif_item(content_, items_[page])) {
      image = decode_as(*handle, heif_colorspace_undefined, heif_chroma_undefined);
    }
    const bool is_monochrome =
        image && heif_image_get_chroma_format(image.get()) == heif_chroma_monochrome;
    if (!is_monochrome) {
      image = decode_as(*handle, heif_colorspace_RGB, heif_chroma_444);
    }
    const std::vector<heif_channel> channels =
        is_monochrome ? std::vector{heif_channel_Y}
                      : std::vector{heif_channel_G, heif_channel_B, heif_channel_R};
    const HeifView view = heif_view(content_, items_[page],
                                    {heif_image_get_width(image.get(), channels[0]),
                                     heif_image_get_height(image.get(), channels[0])});
    Page decoded{copy_view(*image, channels, view), view.orientation};
    decoded.pixels->color_range = is_monochrome ? range_of(*image) : AVCOL_RANGE_JPEG;
    return decoded;
  }

 private:
  using HeifImage = av::Ptr<heif_image, heif_image_release>;

  HeifImage decode_as(const heif_image_handle& handle, heif_colorspace colors,
                      heif_chroma chroma) const {
    const av::Ptr<heif_decoding_options, heif_decoding_options_free> options(
        av::allocated(heif_decoding_options_alloc()));
    options->ignore_transformations = 1;
    heif_image* image = nullptr;
    check(heif_decode_image(&handle, &image, colors, chroma, options.get()));
    return HeifImage(image);
  }

  static AVColorRange range_of(const heif_image& image) {
    heif_color_profile_nclx* found = nullptr;
    heif_image_get_nclx_color_profile(&image, &found);
    const av::Ptr<heif_color_profile_nclx, heif_nclx_color_profile_free> profile(found);
    return profile && profile->full_range_flag == 0 ? AVCOL_RANGE_MPEG : AVCOL_RANGE_JPEG;
  }

  av::FramePtr copy_view(const heif_image& image, std::span<const heif_channel> channels,
                         const HeifView& view) const {
    const int bits = heif_image_get_bits_per_pixel_range(&image, channels[0]);
    const std::string name = fmt::format("{}{}", channels.size() == 1 ? "gray" : "gbrp",
                                         bits == 8 ? "" : std::to_string(bits));
    const AVPixelFormat format = av_get_pix_fmt(name.c_str());
    if (format == AV_PIX_FMT_NONE) {
      throw undecodable_image_error(type_, fmt::format("its samples have {} bits", bits));
    }
    av::FramePtr frame = av::make_frame(format, view.size.width, view.size.height);
    const int sample_bytes = bits > 8 ? 2 : 1;
    for (std::size_t plane = 0; plane < channels.size(); ++plane) {
      int pitch = 0;
      const std::uint8_t* samples = heif_image_get_plane_readonly(&image, channels[plane], &pitch);
      av_image_copy_plane(frame->data[plane], frame->linesize[plane],
                          samples + std::ptrdiff_t{view.top} * pitch + view.left * sample_bytes,
                          pitch, view.size.width * sample_bytes, view.size.height);
    }
    return frame;
  }

  void check(const heif_error& error) const {
    if (error.code == heif_error_Ok) {
      return;
    }
    const bool is_avif = type_ == ImageType::kAvif;
    if (heif_have_decoder_for_format(is_avif ? heif_compression_AV1 : heif_compression_HEVC) == 0) {
      throw SourceError("this libheif has no decoder for {}: install libheif-plugin-{}",
                        image_type_name(type_), is_avif ? "dav1d" : "libde265");
    }
    const std::string_view message = error.message;
    throw undecodable_image_error(type_, message.substr(0, message.find('\n')));
  }

  ImageType type_;
  std::string content_;
  av::Ptr<heif_context, heif_context_free> context_;
  std::vector<heif_item_id> items_;  ///< The primary image comes first.
};

}  // namespace

std::unique_ptr<ImageFile> open_heif(ImageType type, std::string_view content) {
  if (has_heif_sequence(content)) {
    return open_animation(type, "mov", content, heif_view(content, std::nullopt, {}).orientation);
  }
  return std::make_unique<HeifFile>(type, content);
}

}  // namespace framejet
