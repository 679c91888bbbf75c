// The pipeline file's keys for cameras and for several devices.

#include "framejet/config.hpp"
#include "framejet/error.hpp"
#include "support/environment.hpp"

namespace framejet::test {
namespace {

TEST(SourceKeys, AreReadAndCanBeSetForEverySource) {
  const ScratchFolder folder;
  PipelineConfig config = load_pipeline(folder.write("p.yaml", R"(sources:
  - {uri: "rtsp://a", user: me, password: "007", transport: udp, timeout: 500ms, priority: -2}
  - {uri: b.mp4, loop: true, live: false}
memory: unified
ffmpeg_decoder: h264
)"));
  const SourceConfig& camera = config.sources.at(0);
  EXPECT_EQ(camera.user + ':' + camera.password, "me:007");
  EXPECT_EQ(camera.transport, Transport::kUdp);
  EXPECT_EQ(camera.timeout_seconds, 0.5);
  EXPECT_EQ(camera.priority, -2);
  EXPECT_TRUE(config.sources.at(1).loop);
  EXPECT_EQ(config.sources[1].live, false);
  EXPECT_EQ(config.memory, MemoryMode::kUnified);
  EXPECT_EQ(config.ffmpeg_decoder, "h264");

  apply_setting(config, "sources.*.timeout=1m");
  EXPECT_EQ(camera.timeout_seconds + config.sources[1].timeout_seconds, 120);
  EXPECT_THAT([&] { apply_setting(config, "sources.*.timeout=0"); },
              fails_with<ConfigError>("from 0.1"));
  EXPECT_THAT([&] { apply_setting(config, "sources.*.transport=x"); },
              fails_with<ConfigError>("udp"));
}

TEST(DeviceKey, TakesOneOrSeveralAndAStageMayHaveItsOwn) {
  const ScratchFolder folder;
  PipelineConfig config = load_pipeline(folder.write(
      "p.yaml", "stages: [{name: a}, {name: b, device: cpu}]\ndevice: [cuda:0, cuda:1]"));
  const std::vector<Device> both{{Device::Kind::kCuda, 0}, {Device::Kind::kCuda, 1}};
  EXPECT_EQ(config.devices, both);
  EXPECT_EQ(config.stages.at(0).engine.device.kind, Device::Kind::kAuto);
  EXPECT_EQ(config.stages.at(1).engine.device.kind, Device::Kind::kCpu);

  apply_setting(config, "device=cuda:1");
  EXPECT_THAT(config.devices, testing::IsEmpty());
  EXPECT_EQ(config.stages[1].engine.device, both[1]);
  apply_setting(config, "device=cuda:0, cuda:1");
  EXPECT_EQ(config.devices, both);
  for (const char* wrong : {"device=auto,cpu", "device=cpu,", "device=[]"}) {
    EXPECT_THROW(apply_setting(config, wrong), ConfigError) << wrong;
  }
}

}  // namespace
}  // namespace framejet::test
