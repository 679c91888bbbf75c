// An LD_PRELOAD library that simulates a V4L2 camera at /dev/video77. The camera gives red YUYV
// frames, and is plugged in while the working folder has a file named "plugged".

#include <dlfcn.h>
#include <linux/videodev2.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstring>
#include <deque>
#include <vector>

namespace {

constexpr unsigned kWidth = 64;
constexpr unsigned kHeight = 48;
constexpr unsigned kFrameBytes = 8192;  // A multiple of the page size, for mmap.
constexpr unsigned kBuffers = 4;
constexpr std::chrono::microseconds kPeriod(40'000);

std::atomic<int> camera = -1;
std::deque<unsigned> queued;
std::chrono::microseconds last_frame;

template <typename Function>
Function* real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int refuse(int error) {
  errno = error;
  return -1;
}

bool is_plugged() { return access("plugged", F_OK) == 0; }

/// A memfd stands in for the device, so that its buffers can be mapped.
int open_camera() {
  const std::vector<unsigned> red(kBuffers * kFrameBytes / 4, 0xf0'51'5a'51);
  camera = memfd_create("webcam", 0);
  queued.clear();
  return write(camera, red.data(), kBuffers * kFrameBytes) < 0 ? -1 : camera.load();
}

int take_frame(v4l2_buffer& buffer) {
  using namespace std::chrono;
  const auto now = duration_cast<microseconds>(steady_clock::now().time_since_epoch());
  if (queued.empty() || now < last_frame + kPeriod) {
    return refuse(EAGAIN);
  }
  last_frame = now;
  buffer.index = queued.front();
  buffer.bytesused = kWidth * kHeight * 2;
  buffer.timestamp = {now.count() / 1'000'000, now.count() % 1'000'000};
  queued.pop_front();
  return 0;
}

int control(unsigned request, void* argument) {
  auto* buffer = static_cast<v4l2_buffer*>(argument);
  switch (request) {
    case VIDIOC_QUERYCAP:
      static_cast<v4l2_capability*>(argument)->capabilities =
          V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
      return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
      static_cast<v4l2_format*>(argument)->fmt.pix = {kWidth, kHeight, V4L2_PIX_FMT_YUYV,
                                                      V4L2_FIELD_NONE};
      return 0;
    case VIDIOC_REQBUFS:
      static_cast<v4l2_requestbuffers*>(argument)->count = kBuffers;
      return 0;
    case VIDIOC_QUERYBUF:
      buffer->length = kFrameBytes;
      buffer->m.offset = buffer->index * kFrameBytes;
      return 0;
    case VIDIOC_QBUF:
      queued.push_back(buffer->index);
      return 0;
    case VIDIOC_DQBUF:
      return is_plugged() ? take_frame(*buffer) : refuse(ENODEV);
    case VIDIOC_G_INPUT:
    case VIDIOC_ENUMINPUT:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF:
      return 0;
    default:
      return refuse(ENOTTY);
  }
}

int open_path(const char* path, int flags, unsigned mode) {
  if (std::strcmp(path, "/dev/video77") == 0) {
    return is_plugged() ? open_camera() : refuse(ENOENT);
  }
  return real<int(const char*, int, ...)>("open64")(path, flags, mode);
}

}  // namespace

extern "C" {

int open64(const char* path, int flags, unsigned mode) { return open_path(path, flags, mode); }
int open(const char* path, int flags, unsigned mode) { return open_path(path, flags, mode); }

int ioctl(int descriptor, unsigned long request, void* argument) {
  return descriptor == camera && _IOC_TYPE(request) == 'V'
             ? control(request, argument)
             : real<int(int, unsigned long, ...)>("ioctl")(descriptor, request, argument);
}

}  // extern "C"
