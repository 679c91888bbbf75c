#pragma once

#include <cstdlib>

#include "base/io/files.hpp"
#include "support/environment.hpp"

namespace framejet::test {

/// A Jetson's sysfs files in a scratch folder, which this process and its children read as real.
class FakeJetson {
 public:
  FakeJetson() {
    write("etc/nv_tegra_release", "# R36 (release), REVISION: 4.3\n");
    setenv("FRAMEJET_SYSTEM_ROOT", root_.path().c_str(), /*overwrite=*/1);
  }
  ~FakeJetson() { unsetenv("FRAMEJET_SYSTEM_ROOT"); }

  void write(std::string_view path, std::string_view content) const {
    write_file_atomically(root_ / path, content);
  }

  void set_rail(int monitor, int channel, std::string_view label, double watts) const {
    const std::string folder = fmt::format("sys/class/hwmon/hwmon{}", monitor);
    write(fmt::format("{}/in{}_label", folder, channel), fmt::format("{}\n", label));
    write(fmt::format("{}/in{}_input", folder, channel), "5000\n");
    write(fmt::format("{}/curr{}_input", folder, channel), fmt::format("{:.0f}\n", 200 * watts));
  }

  void set_zone(int number, std::string_view type, std::string_view millidegrees) const {
    const std::string folder = fmt::format("sys/class/thermal/thermal_zone{}", number);
    write(folder + "/type", fmt::format("{}\n", type));
    write(folder + "/temp", millidegrees);
  }

 private:
  ScratchFolder root_;
};

}  // namespace framejet::test
