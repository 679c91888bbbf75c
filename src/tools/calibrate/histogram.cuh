// The kernel of MagnitudeHistogram::counting_op, written as a plugin. One block counts one item.

template <typename Float>
void run(int, const Float* values, int* counts) {
  __shared__ int bins[kBins];
  for (int bin = threadIdx.x; bin < kBins; bin += blockDim.x) {
    bins[bin] = 0;
  }
  __syncthreads();
  for (int i = threadIdx.x; i < kValues; i += blockDim.x) {
    const int magnitude = __float_as_int(convert<float>(values[i])) & 0x7fffffff;
    atomicAdd(&bins[min(max((magnitude >> kDroppedBits) - kFirstBin, 0), kBins - 1)], 1);
  }
  __syncthreads();
  for (int bin = threadIdx.x; bin < kBins; bin += blockDim.x) {
    counts[bin] = bins[bin];
  }
}
