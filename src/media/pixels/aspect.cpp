#include "media/pixels/aspect.hpp"

#include "base/log.hpp"

namespace framejet {

void set_displayed_aspect(Picture& picture, double aspect) {
  const bool is_turned = picture.orientation >= Orientation::kTranspose;
  picture.pixel_aspect =
      (is_turned ? 1 / aspect : aspect) * picture.size.height / picture.size.width;
}

void warn_if_squeezed(const std::string& name, const Picture& picture, bool has_aspect_tag) {
  if (picture.pixel_aspect != 1 || picture.orientation != Orientation::kUpright) {
    return;
  }
  const auto [width, height] = picture.size;
  const double shape = static_cast<double>(width) / height;
  // 16:9 at half width. Nothing else has this shape, so it overrules a square-pixel tag.
  const bool is_half_of_wide = shape > 0.85 && shape < 0.95;
  // 4:3 at half width. The bounds exclude phones' portrait shapes, 9:16 and 3:4.
  const bool is_half_of_standard = shape > 0.6 && shape < 0.74;
  const bool is_one_field = (width == 704 || width == 720) && (height == 240 || height == 288);
  if (is_half_of_wide || (!has_aspect_tag && (is_half_of_standard || is_one_field))) {
    log::warning(
        "{}: its {}x{} pixels are taken to be square; if the picture is squeezed, as recorders "
        "store it, set the source's `aspect`, such as {}",
        name, width, height, is_half_of_wide ? "16:9" : "4:3");
  }
}

}  // namespace framejet
