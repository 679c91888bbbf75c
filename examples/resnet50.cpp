// Builds ResNet-50 from its safetensors weights, and says what a photo shows.
//
//   resnet50 PHOTO [resnet50.onnx]
//
// It prints the five likeliest of ImageNet's 1000 classes, by number. With a second argument it
// also saves the network, which then works wherever a model does.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <framejet/framejet.hpp>
#include <numeric>

namespace {

using Value = framejet::Network::Value;

Value bottleneck(const framejet::Network& network, const Value& x, const std::string& name,
                 int stride) {
  const Value branch = x.conv(name + ".conv1")
                           .batch_norm(name + ".bn1")
                           .relu()
                           .conv(name + ".conv2", {.stride = stride, .padding = 1})
                           .batch_norm(name + ".bn2")
                           .relu()
                           .conv(name + ".conv3")
                           .batch_norm(name + ".bn3");
  const Value shortcut =
      network.has_weight(name + ".downsample.0.weight")
          ? x.conv(name + ".downsample.0", {.stride = stride}).batch_norm(name + ".downsample.1")
          : x;
  return (branch + shortcut).relu();
}

framejet::Network resnet50() {
  framejet::Network network("hf://timm/resnet50.a1_in1k/model.safetensors");
  Value x = network.input("image", {1, 3, 224, 224})
                .conv("conv1", {.stride = 2, .padding = 3})
                .batch_norm("bn1")
                .relu()
                .max_pool({.size = 3, .stride = 2, .padding = 1});
  constexpr int kBlocks[] = {3, 4, 6, 3};
  for (int stage = 0; stage < 4; ++stage) {
    for (int block = 0; block < kBlocks[stage]; ++block) {
      const int stride = stage > 0 && block == 0 ? 2 : 1;
      x = bottleneck(network, x, fmt::format("layer{}.{}", stage + 1, block), stride);
    }
  }
  network.output("probabilities", x.mean({2, 3}).linear("fc").softmax(-1));
  return network;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3) {
    fmt::print(stderr, "usage: resnet50 PHOTO [resnet50.onnx]\n");
    return 2;
  }
  const framejet::Network network = resnet50();
  if (argc == 3) {
    network.save(argv[2]);
  }
  framejet::Engine engine(network);
  const framejet::Tensor image = framejet::read_image(argv[1], engine.inputs()[0].type,
                                                      {.fit = framejet::Fit::kCenterCrop,
                                                       .scale = 1.0F / 255,
                                                       .mean = {{0.485F, 0.456F, 0.406F}},
                                                       .std = {{0.229F, 0.224F, 0.225F}}});
  const framejet::Tensor output = engine.run({{"image", image}})[0];

  const std::span<const float> probabilities = output.values<float>();
  std::vector<int> classes(probabilities.size());
  std::iota(classes.begin(), classes.end(), 0);
  std::ranges::sort(classes, std::greater(), [&](int number) { return probabilities[number]; });
  for (const int number : std::span(classes).first(5)) {
    fmt::print("class {}: {:.3f}\n", number, probabilities[number]);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
