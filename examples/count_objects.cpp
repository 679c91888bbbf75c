// Counts the distinct objects of each class in a video:
//
//   count_objects yolov8n.onnx street.mp4

#include <framejet/framejet.hpp>
#include <iostream>
#include <map>
#include <set>

int main(int argc, char** argv) {
  if (argc != 3) {
    std::cerr << "usage: count_objects MODEL SOURCE\n";
    return 2;
  }
  try {
    framejet::Pipeline pipeline({
        .sources = {{.uri = argv[2]}},
        .stages = {{.model = argv[1], .track = true}},
    });

    std::map<std::string, std::set<std::int64_t>> tracks_by_label;
    for (const framejet::FrameResult& frame : pipeline) {
      for (const framejet::Object& object : frame.objects) {
        if (object.track) {
          tracks_by_label[object.label].insert(*object.track);
        }
      }
    }
    const framejet::Summary summary = pipeline.finish();

    std::cout << summary.frames << " frames\n";
    for (const auto& [label, tracks] : tracks_by_label) {
      std::cout << label << ": " << tracks.size() << '\n';
    }
    return summary.failed_sources() == 0 ? 0 : 1;
  } catch (const framejet::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
