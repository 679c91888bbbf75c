// Runs a plugin's code on each item: see framejet/plugin.h.

template <typename... Inputs, typename... Outputs>
void run_plugin(const Arguments& arguments, List<Inputs...>, List<Outputs...>) {
  const int item = blockIdx.x / Config::kBlocks;
  plugin::run<Config::Float>(blockIdx.x % Config::kBlocks, Inputs::address(arguments, {item})...,
                             Outputs::address(arguments, {item})...);
}

extern "C" __global__ __launch_bounds__(Config::kThreads) void custom(Arguments arguments) {
  wait_for_inputs();
  run_plugin(arguments, Config::Inputs{}, Config::Outputs{});
}
