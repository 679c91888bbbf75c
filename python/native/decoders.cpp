// The library's threads never take the GIL, so none can wait for it in a circle, or outlive the
// interpreter with a Python object. They leave a model's outputs at a desk, and a Python thread
// comes there to decode them.

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "framejet/config.hpp"
#include "framejet/error.hpp"
#include "gil.hpp"
#include "numpy_array.hpp"

namespace framejet::python {
namespace {

using Answer = std::variant<std::vector<Detection>, Attribute>;

struct Question {
  int stage = 0;
  std::vector<Tensor> outputs;
};

/// It has room for one question at a time, which is all that one Python thread can answer.
class Desk {
 public:
  Answer ask(int stage, std::span<const Tensor> outputs) {
    const std::scoped_lock turn(turn_);
    Question question{stage};
    question.outputs.reserve(outputs.size());
    for (const Tensor& output : outputs) {
      // The engine writes there again, while the decoder may keep or change its arrays.
      question.outputs.push_back(Tensor::from_bytes(output.type(), output.bytes()));
    }
    std::unique_lock lock(mutex_);
    question_ = std::move(question);
    changed_.notify_all();
    changed_.wait(lock, [&] { return answer_ || is_closed_; });
    if (!answer_) {
      throw Error("the Python decoder has ended");
    }
    return *std::exchange(answer_, std::nullopt);
  }

  /// Nothing once it is closed.
  std::optional<Question> take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return question_ || is_closed_; });
    return is_closed_ ? std::nullopt : std::exchange(question_, std::nullopt);
  }

  void answer(Answer answer) {
    const std::scoped_lock lock(mutex_);
    if (!is_closed_) {
      answer_ = std::move(answer);
      changed_.notify_all();
    }
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }

 private:
  std::mutex turn_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Question> question_;
  std::optional<Answer> answer_;
  bool is_closed_ = false;
};

/// What Python holds. A desk that it has let go of can get no more answers.
struct DecoderDesk {
  DecoderDesk() = default;
  DecoderDesk(const DecoderDesk&) = delete;
  ~DecoderDesk() { desk->close(); }

  std::shared_ptr<Desk> desk = std::make_shared<Desk>();
};

std::optional<std::pair<int, std::vector<NumpyArray>>> take_question(DecoderDesk& self) {
  std::optional<Question> question;
  {
    const ReleasedGil released;
    question = self.desk->take();
  }
  if (!question) {
    return std::nullopt;
  }
  std::vector<NumpyArray> arrays(question->outputs.size());
  std::ranges::transform(question->outputs, arrays.begin(), to_numpy);
  return std::pair(question->stage, std::move(arrays));
}

template <typename Found>
RawDecoder decoder_at(const std::shared_ptr<Desk>& desk, int stage) {
  return std::function<Found(std::span<const Tensor>)>(
      [desk, stage](auto outputs) { return std::get<Found>(desk->ask(stage, outputs)); });
}

// Python has checked the shapes.
template <typename Element, int kRank>
using Dense = nb::ndarray<const Element, nb::ndim<kRank>, nb::c_contig, nb::device::cpu>;

std::vector<Keypoint> read_keypoints(const float* rows, std::size_t count) {
  std::vector<Keypoint> points(count);
  for (Keypoint& point : points) {
    point = {rows[0], rows[1], rows[2]};
    rows += 3;
  }
  return points;
}

void answer_objects(DecoderDesk& self, const Dense<float, 2>& boxes, const Dense<float, 1>& scores,
                    const Dense<int, 1>& classes, const Dense<float, 3>& keypoints) {
  const std::size_t points = keypoints.shape(1);
  std::vector<Detection> found(boxes.shape(0));
  for (std::size_t i = 0; i < found.size(); ++i) {
    found[i] = {{boxes(i, 0), boxes(i, 1), boxes(i, 2), boxes(i, 3)},
                scores(i),
                classes(i),
                read_keypoints(keypoints.data() + 3 * points * i, points)};
  }
  self.desk->answer(std::move(found));
}

void answer_attribute(DecoderDesk& self, std::optional<int> class_id, std::string label,
                      std::optional<std::string> text, std::optional<float> score,
                      const Dense<float, 2>& keypoints, const Dense<float, 1>& embedding,
                      const Dense<float, 1>& values) {
  self.desk->answer(Attribute{class_id,
                              std::move(label),
                              std::move(text),
                              score,
                              read_keypoints(keypoints.data(), keypoints.shape(0)),
                              {embedding.data(), embedding.data() + embedding.size()},
                              {values.data(), values.data() + values.size()}});
}

}  // namespace

void bind_decoders(nb::module_& module) {
  using namespace nb::literals;

  nb::class_<DecoderDesk>(module, "DecoderDesk")
      .def(nb::init<>())
      .def("serve_objects",
           [](DecoderDesk& self, PipelineConfig& config, int stage) {
             config.stages.at(stage).decoder = decoder_at<std::vector<Detection>>(self.desk, stage);
           })
      .def("serve_attribute",
           [](DecoderDesk& self, PipelineConfig& config, int stage) {
             config.stages.at(stage).decoder = decoder_at<Attribute>(self.desk, stage);
           })
      .def("take", &take_question,
           nb::sig("def take(self) -> tuple[int, list[numpy.typing.NDArray[typing.Any]]] | None"),
           "Waits for a stage's outputs; None once it is closed.")
      .def("answer_objects", &answer_objects, "boxes"_a, "scores"_a, "classes"_a, "keypoints"_a)
      .def("answer_attribute", &answer_attribute, "class_id"_a, "label"_a, "text"_a, "score"_a,
           "keypoints"_a, "embedding"_a, "values"_a)
      .def("close", [](DecoderDesk& self) { self.desk->close(); });
}

}  // namespace framejet::python
