#include <algorithm>
#include <cmath>
#include <utility>

#include "base/io/files.hpp"
#include "base/log.hpp"
#include "framejet/error.hpp"
#include "media/decode/frame_uploader.hpp"
#include "media/demux/timeline.hpp"
#include "media/image/image_file.hpp"
#include "media/pixels/aspect.hpp"
#include "media/reader_factories.hpp"

namespace framejet {
namespace {

/// Returns each page of each file as a frame. Unreadable files and pages still use up an index.
class ImageReader final : public Reader {
 public:
  ImageReader(const MediaSource& source, const ReadOptions& options, std::string content)
      : files_(content.empty() ? source.files : std::vector{source.name}),
        is_preloaded_(!content.empty()),
        is_set_(source.kind == MediaSource::Kind::kImageSet),
        options_(options),
        period_(options.frame_rate ? 1 / *options.frame_rate : kDefaultPeriodSeconds),
        uploader_(options),
        content_(std::move(content)) {}

  std::optional<Frame> read() override {
    while ((page_ < page_count_ || next_file_ < files_.size()) &&
           !is_after_range(time(), options_) && !options_.stop.stop_requested()) {
      try {
        if (page_ == page_count_) {
          open_next_file();
        }
        if (std::optional<Frame> frame = read_page()) {
          return frame;
        }
      } catch (const SourceError& error) {
        // After a failed frame, the rest of an animation is skipped too.
        advance(image_ && image_->is_animation() ? page_count_ - page_ : 1, period_);
        if (!is_set_ && page_count_ == 1) {
          throw;
        }
        if (!is_before_range(time() - period_, options_)) {
          log::error("{}", error.what());
          skipped_files_ = true;
        }
      }
    }
    return std::nullopt;
  }

  /// Files that are yet to be opened count as one frame each.
  std::optional<std::int64_t> expected_frames() const override {
    const auto all = static_cast<double>(index_ + page_count_ - page_ + files_.size() - next_file_);
    const double end = std::min(all, std::ceil(options_.to_seconds.value_or(INFINITY) / period_));
    return std::llround(std::max(end - std::ceil(options_.from_seconds / period_), 0.0));
  }

  bool skipped_files() const override { return skipped_files_; }

 private:
  const std::string& path() const { return files_[next_file_ - 1]; }
  double time() const { return animation_time_.value_or(static_cast<double>(index_) * period_); }

  std::string page_name() const {
    return page_count_ > 1 ? fmt::format("{}, page {}", path(), page_) : path();
  }

  void open_next_file() {
    image_.reset();
    page_ = 0;
    page_count_ = 1;
    ++next_file_;
    try {
      if (!is_preloaded_) {
        content_ = read_file(path(), kMaxImageFileBytes);
      }
    } catch (const Error& error) {
      throw SourceError("{}", error.what());
    }
    try {
      image_ = open_image_file(content_);
    } catch (const SourceError& error) {
      throw SourceError("{}: {}", path(), error.what());
    }
    page_count_ = image_->page_count();
    if (image_->is_animation() && !is_set_ && !options_.frame_rate) {
      animation_time_ = 0;
    }
  }

  /// Advances by one page, unless it throws. Returns nothing for a page before the time range.
  std::optional<Frame> read_page() {
    const bool is_wanted = !is_before_range(time(), options_);
    std::optional<Frame> frame;
    double duration = period_;
    try {
      if (is_wanted || image_->is_animation()) {
        Page page = image_->decode(page_);
        duration = animation_time_ && page.duration_seconds > 0 ? page.duration_seconds : period_;
        frame = is_wanted ? std::optional(to_frame(std::move(page), duration)) : std::nullopt;
      }
    } catch (const SourceError& error) {
      throw SourceError("{}: {}", page_name(), error.what());
    }
    advance(1, duration);
    return frame;
  }

  Frame to_frame(Page page, double duration) {
    if (page.is_damaged) {
      log::warning("{}: damaged data; parts of the picture may be grey or smeared", page_name());
    }
    if (page.stretched && !std::exchange(has_reported_stretch_, true)) {
      report_stretch(page_name(), *page.stretched);
    }
    Frame frame = uploader_.to_frame(std::move(page.pixels), page.orientation);
    // Scanners and editors write arbitrary pixel densities, which viewers ignore.
    frame.picture.pixel_aspect = 1;
    if (options_.aspect) {
      set_displayed_aspect(frame.picture, *options_.aspect);
    }
    frame.index = index_;
    frame.time = time();
    frame.duration = duration;
    frame.file = is_set_ ? path() : "";
    frame.page = page_count_ > 1 ? std::optional(page_) : std::nullopt;
    return frame;
  }

  void advance(int pages, double seconds) {
    page_ += pages;
    index_ += pages;
    if (animation_time_) {
      *animation_time_ += seconds;
    }
  }

  std::vector<std::string> files_;
  bool is_preloaded_;
  bool is_set_;
  ReadOptions options_;
  double period_;
  FrameUploader uploader_;

  std::size_t next_file_ = 0;
  std::string content_;
  std::unique_ptr<ImageFile> image_;  ///< Refers to `content_`.
  int page_count_ = 0;
  int page_ = 0;
  std::int64_t index_ = 0;
  std::optional<double> animation_time_;  ///< Set if an animation's own frame times are used.

  bool skipped_files_ = false;
  bool has_reported_stretch_ = false;
};

}  // namespace

std::unique_ptr<Reader> open_image_reader(const MediaSource& source, const ReadOptions& options,
                                          std::string content) {
  return std::make_unique<ImageReader>(source, options, std::move(content));
}

}  // namespace framejet
