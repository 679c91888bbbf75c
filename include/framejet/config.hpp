#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "framejet/decoder.hpp"
#include "framejet/engine_options.hpp"
#include "framejet/preprocess.hpp"
#include "framejet/rules.hpp"

namespace framejet {

/// How RTSP carries a camera's packets.
enum class Transport { kTcp, kUdp };

/// How the certificate of an `https` or `rtsps` source is checked.
struct SourceTlsConfig {
  bool verify = true;  ///< Whether it must be trusted, and be for the URL's host.
  std::string ca;      ///< A PEM file of authorities. If empty, the system's.

  bool operator==(const SourceTlsConfig&) const = default;
};

struct SourceConfig {
  std::string uri;  ///< A video, an image, a folder, a pattern, a URL or a V4L2 device.
  std::string
      name;  ///< For results and stages. If empty, the path, or the URL without credentials.
  /// The part of a video to read. Frames and times still count from its start.
  double from_seconds = 0;
  std::optional<double> to_seconds;
  /// Plays a video file as a camera would send it: at its own rate, and without waiting for stages
  /// that fall behind.
  bool realtime = false;
  bool loop = false;  ///< A video file starts again at its end. Frames and times count on.

  std::string user;  ///< These two take the place of those in a URL.
  std::string password;
  Transport transport = Transport::kTcp;
  double timeout_seconds = 3;  ///< A camera that is silent for this long is down.
  int priority = 0;            ///< Under a limit on power or heat, the lowest slow down first.
  /// Whether a URL is a camera, which is opened again when it ends. If empty, as it looks.
  std::optional<bool> live;

  /// Its frames come from Pipeline::push, so it has a `name` and no `uri`. If it is `live`, frames
  /// that the stages have no time for are dropped. `timeout_seconds` is how long a push waits for
  /// someone to begin reading the records.
  bool pushed = false;
  double fps = 30;  ///< Of pushed frames that come without times.

  SourceTlsConfig tls;
  /// Which video stream to read, counting them from 0. If empty, the largest.
  std::optional<int> stream;
  std::optional<double> frame_rate;  ///< Frames a second, in place of the source's own times.
  std::optional<double> aspect;      ///< Displayed width over height, in place of the source's own.
};

/// Which of its parent's objects a child stage runs on.
struct ObjectFilter {
  std::vector<std::string> classes;  ///< The parent's names or numbers. If empty, all.
  float min_score = 0;
  float min_size = 0;             ///< Of the box's shorter side, in pixels.
  std::optional<float> max_size;  ///< Of its longer side.
  std::vector<Position> zone;     ///< If empty, anywhere.
  std::string zone_of_rule;       ///< In place of `zone`.
  Anchor anchor = Anchor::kBottom;

  bool operator==(const ObjectFilter&) const = default;
};

/// So many frames, and so many seconds.
struct Period {
  int frames = 1;
  double seconds = 0;

  bool operator==(const Period&) const = default;
};

/// Where and when a single-object stage starts to follow something.
struct TargetConfig {
  std::optional<Box> box;
  std::string label;  ///< Without a box: the first detection of this class, by any other stage.
  double at_seconds = 0;
  std::string source;  ///< If empty, each.
};

/// One model, and what to make of its output.
struct StageConfig {
  std::string name = "detect";
  std::string model;   ///< A path, or `hf://owner/repo/file`.
  std::string format;  ///< If empty, the model's metadata or output shapes must settle it.
  std::string labels;  ///< A file with one class name on each line. If empty, the model's own.
  std::vector<std::string> classes;  ///< The names or numbers to keep. If empty, all.
  float score = 0.25F;
  float iou = 0.45F;
  int max_objects = 4096;  ///< In one frame: the best are kept.
  bool track = false;
  PreprocessOptions preprocess;
  EngineOptions engine;
  std::vector<std::string> sources;  ///< The names of the sources that it runs on. If empty, all.

  // As a child.
  std::string input;  ///< The stage on whose objects it runs. If empty, it runs on frames.
  ObjectFilter where;
  /// The share of a box's size that its crop adds on each side. If empty, the format's.
  std::optional<float> margin;
  /// Whether four keypoints are corners to straighten. If empty: for a stage that reads text.
  std::optional<bool> straighten;
  /// Whether text is read as two rows. If empty, as the formats suggest.
  std::optional<bool> two_rows;
  std::vector<std::string> two_row_classes;  ///< In its place: for these of the parent's classes.
  std::string attach;  ///< The stage whose objects take this one's that they contain as children.

  // As a descendant of a tracked stage.
  Period every;
  std::optional<float> until;  ///< It stops for a track once its voted score has reached this.
  bool vote = true;            ///< If not, a track keeps the latest class or text.
  bool async = false;          ///< Frames do not wait for it, and its results join the track later.
  bool report = true;          ///< If not, its attribute is left out of the records.

  // As a tracked stage.
  int interval = 1;       ///< It runs on every so many frames, and the tracker fills in.
  std::string best_crop;  ///< A path for the best picture of each track.
  /// Whether a track's end is an event. If empty: where it has children, or a best crop.
  std::optional<bool> end_events;

  std::vector<TargetConfig> start;  ///< For the format `ostrack`.
  bool starts_later = false;        ///< Its first target comes from Pipeline::set_target.
  RawDecoder decoder;               ///< For the format `raw`.
};

/// The paths of PEM files.
struct TlsConfig {
  std::string ca;  ///< If empty, the system's authorities.
  std::string certificate;
  std::string key;

  bool operator==(const TlsConfig&) const = default;
};

struct OutputConfig {
  enum class Send { kAll, kEvents };

  /// A file whose extension says what to write, "-" for JSON Lines on standard output, or the URL
  /// of a broker or an RTSP server. `{source}` stands for each source's name; `{frame}` and
  /// `{file}` tell images apart.
  std::string uri;
  Send send = Send::kAll;  ///< Which records.

  // For a URL.
  std::string user;
  std::string password;
  std::string mechanism;  ///< Kafka's SASL mechanism. If empty, PLAIN.
  TlsConfig tls;
  std::string topic;  ///< It may hold `{source}`.
  std::optional<int> qos;
  std::optional<std::int64_t> buffer_bytes;  ///< Of records that the broker has not yet taken.
  std::string client_id;                     ///< The name that a broker knows this client by.
  /// The folder in which events wait for an absent broker. If empty, in the user's state folder.
  std::string spool;
  std::optional<std::int64_t> spool_bytes;  ///< The most that may wait there.

  /// The length of each file of an annotated video; 0 writes one file. If empty, an hour for a live
  /// source, and one file for any other.
  std::optional<double> segment_seconds;
};

/// The HTTP server.
struct ServerConfig {
  /// "HOST:PORT", or a port on loopback. If empty, there is none. With one, the run goes on until
  /// it is stopped.
  std::string listen;
  std::string token;                 ///< Needed on any address but loopback.
  std::vector<std::string> folders;  ///< Those whose files a request may add as sources.
};

/// Above either, fewer frames of live sources go through the stages.
struct PowerLimits {
  std::optional<double> watts;
  std::optional<double> celsius;
};

/// Where a GPU's frames and results lie.
enum class MemoryMode {
  kAuto,     ///< Unified on an integrated GPU.
  kDevice,   ///< In the GPU's own memory.
  kUnified,  ///< In pinned host memory that the GPU maps, so that nothing is copied.
};

enum class DecodeMode {
  kAuto,      ///< NVDEC where the stages run on a GPU that can; otherwise software.
  kHardware,  ///< A video that NVDEC cannot decode fails.
  kSoftware,
};

/// Takes the words of the command line, and throws a ConfigError that lists them.
DecodeMode parse_decode_mode(std::string_view text);

struct PipelineConfig {
  std::vector<SourceConfig> sources;
  std::vector<StageConfig> stages;
  std::vector<OutputConfig> outputs;
  DecodeMode decode = DecodeMode::kAuto;
  std::optional<std::int64_t> max_frames;  ///< Of each source.
  std::string stats;                       ///< A file for the summary, as JSON.
  bool progress = false;                   ///< Whether to draw a bar if there is a terminal.
  std::string file;  ///< Where this was loaded from: no output may replace it.
  std::vector<RuleConfig> rules;
  /// A source's next frame waits until the caller asks for more, so that what the caller does in
  /// between applies to it.
  bool lockstep = false;
  /// For each file of H.264 or HEVC. If empty, a long one gets its share of the GPU's.
  std::optional<int> decoders;
  /// GPUs to spread the sources over. Each gets the stages whose own device is `auto`.
  std::vector<Device> devices;
  MemoryMode memory = MemoryMode::kAuto;
  std::string ffmpeg_decoder;  ///< Its name, such as a Jetson's "h264_nvv4l2dec".
  ServerConfig server;
  PowerLimits limits;
  bool pixels = false;  ///< Whether each FrameResult can give its picture, through `pixels_of`.
  /// As with a server, the run needs no source at its start, and takes more until it is stopped.
  bool keep_open = false;

  bool awaits_sources() const { return keep_open || !server.listen.empty(); }
};

/// Reads a pipeline file. Its paths are taken from its own folder. It may leave out sources, stages
/// or outputs for the caller to add. Throws a ConfigError that gives the line.
PipelineConfig load_pipeline(const std::string& path);

/// Changes one key of the pipeline file, as `--set` does: "stages.vehicles.score=0.4". A value in
/// brackets or braces is YAML, and any other is taken as it stands. Throws ConfigError.
void apply_setting(PipelineConfig& config, std::string_view assignment);

}  // namespace framejet
