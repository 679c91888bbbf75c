// Subgraphs, functions and sequences, and the limits on how much work they may demand.

#include "framejet/error.hpp"
#include "models.hpp"
#include "support/environment.hpp"
#include "support/tensors.hpp"

namespace framejet::test {
namespace {

using testing::ElementsAre;

const Tensor kPair = floats({2}, {-1, 2});

onnx::FileNode make_if(const std::string& condition, const onnx::FileNode& yes,
                       const onnx::FileNode& no) {
  return make("y", "If", {condition},
              {{"then_branch", subgraph(body_of({}, {yes}, yes.outputs))},
               {"else_branch", subgraph(body_of({}, {no}, no.outputs))}});
}

void expect_refusal(const onnx::File& file, const char* cause) {
  EXPECT_THAT([&] { import_for(file, {kPair}); }, fails_with<ModelError>(cause));
}

TEST(OnnxControl, AConstantIfTakesOneBranchAndSeesTheNamesAroundIt) {
  // Only the branch reads 'late', whose producer comes after the If in the file.
  const onnx::File file =
      body_of({"x"},
              {make("size", "Size", {"x"}), make("is_two", "Equal", {"size", "two"}),
               make_if("is_two", make("a", "Neg", {"late"}), make("b", "Strange", {"x"})),
               make("late", "Abs", {"x"})},
              {"y"}, {{"two", one_int64(2)}});
  EXPECT_THAT(run_model(file, {kPair}), ElementsAre(is_close_to(floats({2}, {-1, -2}))));
}

TEST(OnnxControl, AnIfOnTheDataComputesBothBranches) {
  const auto model = [](const onnx::FileNode& other) {
    return body_of(
        {"x"},
        {make("sum", "ReduceSum", {"x"}), make("any", "Cast", {"sum"}, {{"to", whole(9)}}),
         make_if("any", make("a", "Neg", {"x"}), other)},
        {"y"});
  };
  const onnx::File file = model(make("b", "Relu", {"x"}));
  EXPECT_THAT(run_model(file, {kPair})[0], is_close_to(floats({2}, {1, -2})));
  EXPECT_THAT(run_model(file, {floats({2}, {-3, 3})})[0], is_close_to(floats({2}, {0, 3})));
  expect_refusal(model(make("b", "ReduceMax", {"x"})), "one fixed shape");
}

TEST(OnnxControl, FunctionsTakeArgumentsDefaultsAndAbsentInputs) {
  onnx::File file = body_of(
      {"x"}, {make("a", "own.Outer", {"x"}, {{"slope", 3.0F}}), make("b", "own.Outer", {"x"})},
      {"a", "b"});
  file.functions = {
      {"own.Outer",
       body_of({"in"}, {make("out", "own.Inner", {"in"}, {{"gain", onnx::Argument{"slope"}}})},
               {"out"})},
      {"own.Inner",
       body_of({"in", "floor"},
               {make("x", "LeakyRelu", {"in"}, {{"alpha", onnx::Argument{"gain"}}}),
                make("out", "Clip", {"x", "floor"})},
               {"out"}),
       {{"gain", 0.5F}}}};
  EXPECT_THAT(run_model(file, {kPair}),
              ElementsAre(is_close_to(floats({2}, {-3, 2})), is_close_to(floats({2}, {-0.5, 2}))));
  EXPECT_EQ(import_for(file, {kPair}).nodes[0].name, "a/out/x");
}

onnx::File loop_model(std::int64_t rounds, const onnx::FileNode& step, std::string condition = "") {
  const onnx::File body = body_of({"i", "go", "state"}, {step}, {"go", step.name});
  return body_of(
      {"x"}, {make("y", "Loop", {"rounds", std::move(condition), "x"}, {{"body", subgraph(body)}})},
      {"y"}, {{"rounds", one_int64(rounds)}, {"large", int64s({1 << 26})}});
}

TEST(OnnxControl, LoopsRunAFixedNumberOfTimes) {
  const onnx::FileNode step = make("next", "Add", {"state", "x"});
  EXPECT_THAT(run_model(loop_model(3, step), {kPair})[0], is_close_to(floats({2}, {-4, 8})));
  EXPECT_THAT(run_model(loop_model(0, step), {kPair})[0], is_close_to(kPair));
  expect_refusal(loop_model(3, step, "x"), "how often it runs depends on the data");
}

TEST(OnnxControl, SequencesAreListsOfValues) {
  const onnx::File file = body_of(
      {"x"},
      {make("parts", "SplitToSequence", {"x"}, {{"keepdims", whole(0)}}),
       make("last", "SequenceAt", {"parts", "minus_one"}),
       make("more", "SequenceInsert", {"parts", "last", "zero"}),
       make("fewer", "SequenceErase", {"more"}), make("length", "SequenceLength", {"more"}),
       make("y", "ConcatFromSequence", {"fewer"}, {{"axis", whole(0)}, {"new_axis", whole(1)}})},
      {"y", "length"}, {{"minus_one", one_int64(-1)}, {"zero", one_int64(0)}});
  EXPECT_THAT(run_model(file, {kPair}),
              ElementsAre(is_close_to(floats({2}, {2, -1})), is_close_to(one_int64(3))));
  expect_refusal(
      body_of({"x"}, {make("s", "SequenceConstruct", {"x"}), make("y", "Relu", {"s"})}, {"y"}),
      "is a sequence, not a tensor");
}

TEST(OnnxControl, UnknownOperatorsAreListedWhereverTheyAre) {
  onnx::File file =
      body_of({"x"},
              {make("lost", "First", {"x"}),
               make_if("lost", make("a", "InBranch", {"x"}), make("b", "own.Wrapper", {"x"}))},
              {"y"});
  file.functions = {{"own.Wrapper", body_of({"in"}, {make("out", "InFunction", {"in"})}, {"out"})}};
  expect_refusal(file,
                 "First x1 ('lost': unknown operator), InBranch x1 ('a': unknown operator), "
                 "InFunction x1 ('out': unknown operator)");
  expect_refusal(loop_model(5, make("next", "InLoop", {"state"})), "supported: InLoop x1 ('next'");
}

TEST(OnnxControl, SmallFilesCannotAskForEndlessWork) {
  expect_refusal(loop_model(1LL << 62, make("next", "Identity", {"state"})), "steps");
  expect_refusal(loop_model(1000, make("next", "ConstantOfShape", {"large"})),
                 "computed constants");

  onnx::File calls = body_of({"x"}, {make("y", "f0", {"x"})}, {"y"});
  calls.functions = {{"f0", calls}};
  expect_refusal(calls, "nested more than");

  calls.functions.clear();
  for (int level = 0; level < 40; ++level) {  // Each function calls the next twice.
    const std::string next = level == 39 ? "Identity" : "f" + std::to_string(level + 1);
    calls.functions.push_back(
        {"f" + std::to_string(level),
         body_of({"x"}, {make("a", next, {"x"}), make("y", next, {"a"})}, {"y"})});
  }
  expect_refusal(calls, "steps");
}

}  // namespace
}  // namespace framejet::test
