// Convolution as an implicit GEMM, for any window. A block takes `kBlockPixels` consecutive output
// pixels of the batch, and gathers their input vectors into a ring of `kStages` buffers in shared
// memory.

#include "compiler/kernels/conv/conv_prologue.cuh"
#include "compiler/kernels/conv/conv_warp.cuh"

struct GemmConv : Conv {
  static constexpr int kStageVectors = 2 * kStageIters * kWarpsK;
  /// Odd, so that the 8 rows that ldmatrix reads at once lie in different banks.
  static constexpr int kRowPitch = kStageVectors + 1;
  static constexpr int kAllStages = divide_up(kIters, kStageIters);
  static constexpr int kRowsPerPass = kThreads / kStageVectors;
  static constexpr int kPasses = divide_up(kBlockPixels, kRowsPerPass);

  static OutputPixel locate(const Arguments& arguments, int pixel_in_block) {
    constexpr unsigned kImagePixels = kOutputHeight * kOutputWidth;
    const unsigned wanted = pixel_block(arguments) * kBlockPixels + pixel_in_block;
    const unsigned last = arguments.batch * kImages * kImagePixels - 1;
    const unsigned pixel = min(wanted, last);
    const int y = pixel % kImagePixels / kOutputWidth;
    const int x = pixel % kImagePixels % kOutputWidth;
    return {pixel / kImagePixels, y, x, kImagePixels % kBlockPixels == 0 || wanted <= last};
  }

  static SharedAddress stage_address(unsigned stage, int pixel, int vector) {
    return shared_address(shared_vectors) +
           16 * ((stage % kStages * kBlockPixels + pixel) * kRowPitch + vector);
  }

  /// Copies input to shared memory. A thread takes one tap's channel vector for several pixels.
  class Gatherer {
   public:
    explicit Gatherer(const Arguments& arguments) {
#pragma unroll
      for (int pass = 0; pass < kPasses; ++pass) {
        const OutputPixel pixel = locate(arguments, pixel_of(pass));
        top_[pass] = pixel.y * kStrideY - kPadY;
        left_[pass] = pixel.x * kStrideX - kPadX;
        corner_[pass] = input_at(arguments, pixel.image, top_[pass], left_[pass]);
      }
    }

    void start(int stage) const {
      if (stage < kAllStages) {
        const int column = threadIdx.x % kStageVectors;
        const unsigned vector = stage * kStageVectors + column;
        const unsigned tap = kVectors == kVectorsPerTap ? 0 : vector / kVectorsPerTap;
        const int in_tap = vector - tap * kVectorsPerTap;
        const int down = tap / kWindowX * kDilationY;
        const int right = tap % kWindowX * kDilationX;
        const int offset = down * Input::stride(2) + right * Input::stride(3) + in_tap * kPerVector;
        const int bytes = kVectors % kStageVectors == 0 || vector < kVectors ? bytes_in(in_tap) : 0;
#pragma unroll
        for (int pass = 0; pass < kPasses; ++pass) {
          const bool inside = !kIsPadded || is_inside(top_[pass] + down, left_[pass] + right);
          if (kBlockPixels % kRowsPerPass == 0 || pixel_of(pass) < kBlockPixels) {
            start_copy(stage_address(stage, pixel_of(pass), column), corner_[pass] + offset,
                       inside ? bytes : 0);
          }
        }
      }
      commit_copies();  // Even an empty group, since wait_for_copies counts groups.
    }

   private:
    static int pixel_of(int pass) { return pass * kRowsPerPass + threadIdx.x / kStageVectors; }

    decltype(Input::address({}, {})) corner_[kPasses];
    int top_[kPasses];
    int left_[kPasses];
  };

  static void run(const Arguments& arguments) {
    WarpProduct product(arguments);
    const Gatherer gatherer(arguments);
    wait_for_inputs();
#pragma unroll
    for (int stage = 0; stage < kStages - 1; ++stage) {
      gatherer.start(stage);
    }
    const auto in_block = [&](int pixel) { return locate(arguments, pixel); };
    product.fetch_residual(arguments, in_block);

#pragma unroll 1
    for (int first = 0; first < kIters; first += kUnrolledIters) {
#pragma unroll
      for (int i = 0; i < kUnrolledIters; ++i) {
        const int iter = first + i;
        if (kIters % kUnrolledIters != 0 && iter >= kIters) {
          break;
        }
        const int stage = first / kStageIters + i / kStageIters;
        if (i % kStageIters == 0) {
          // The barrier in this wait also ensures that no warp still reads the stage refilled next.
          wait_for_copies<kStages - 2>();
          gatherer.start(stage + kStages - 1);
        }
        const int vector = 2 * (i % kStageIters * kWarpsK + warp_k()) + lane() / 16;
        product.multiply(iter, i % kAhead, [&](int tile) {
          return apply_prologue(arguments,
                                load_rows(stage_address(stage, loaded_pixel(tile), vector)), tile,
                                16 * (iter * kWarpsK + warp_k()), in_warp(in_block));
        });
      }
    }
    product.finish(arguments, in_block);
  }
};

extern "C" __global__ __launch_bounds__(Config::kThreads, Config::kResidentBlocks) void conv_gemm(
    Arguments arguments) {
  GemmConv::run(arguments);
}
