// ArgMax and ArgMin: the first position of each row's largest or smallest element.

#include "compiler/kernels/reduce/row.cuh"

struct Candidate {
  Config::Input::Value value;
  int position;  ///< Config::kLength means no candidate.
};

inline Candidate better(Candidate a, Candidate b) {
  const bool beats = Config::kLargest ? b.value > a.value : b.value < a.value;
  const bool takes_b = beats || (b.value == a.value && b.position < a.position);
  return a.position == Config::kLength || (takes_b && b.position != Config::kLength) ? b : a;
}

extern "C" __global__ __launch_bounds__(Config::kThreads) void arg_best(Arguments arguments) {
  const Row row(arguments);
  const Candidate best = row.fold(
      arguments, Candidate{{}, Config::kLength},
      [](Candidate so_far, auto value, int position) {
        return better(so_far, {value, position});
      },
      [](Candidate a, Candidate b) { return better(a, b); });
  if (row.writes_result()) {
    Config::Output::store(arguments, row.coord.index, best.position);
  }
}
