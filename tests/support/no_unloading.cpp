// Linked into the programs of a sanitized build. A sanitizer can name a library, in a report or
// an excuse, only while it is loaded, and OpenVINO unloads its parts when it is done with them.

extern "C" __attribute__((visibility("default"))) int dlclose(void* /*library*/) { return 0; }
