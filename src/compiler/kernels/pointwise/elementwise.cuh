// A fused expression, or a copy from one layout to another.

extern "C" __global__ __launch_bounds__(Config::kThreads) void elementwise(Arguments arguments) {
  using Site = Config::ThreadSite;
  const Site site;
  wait_for_inputs();
  if (site.exists) {
    const auto results = evaluate<Config, Site::kAxis, Site::kWidth>(Config::Operands{}, arguments,
                                                                     site.index, site.count);
    Config::Output::store<Site::kAxis>(arguments, site.index, site.count, results);
  }
}
