# Writes OUTPUT: a C++ file that holds FILES as text, named by their paths below ROOT.

set(entries "")
foreach(file IN LISTS FILES)
  file(READ ${file} text)
  file(RELATIVE_PATH name ${ROOT} ${file})
  string(APPEND entries "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()

file(WRITE ${OUTPUT} "#include \"cuda/source.hpp\"

namespace framejet {

std::span<const cuda::Header> ${MODULE}_device_headers() {
  static constexpr cuda::Header kHeaders[] = {
${entries}  };
  return kHeaders;
}

}  // namespace framejet
")
