#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "base/io/files.hpp"
#include "framejet/error.hpp"

namespace framejet::test {

std::string program(std::string_view name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

Process::Process(const std::string& folder, const Words& command) {
  std::vector<char*> arguments;
  // Our own programs may be for another processor than the system's.
  char* emulator = std::getenv("FRAMEJET_TEST_EMULATOR");
  const auto started = std::ranges::find_if(command, [](const std::string& word) {
    return std::filesystem::path(word).filename() != "env" && word.find('=') == word.npos;
  });
  for (const std::string& word : command) {
    if (emulator != nullptr && &word == &*started && word.starts_with(program(""))) {
      arguments.push_back(emulator);
    }
    arguments.push_back(const_cast<char*>(word.c_str()));
  }
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  posix_spawn_file_actions_addopen(&actions, 1, streams_.write("out", "").c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 2, streams_.write("err", "").c_str(), O_WRONLY, 0);
  const int error = posix_spawnp(&id_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw Error("cannot start {}: {}", command[0], std::generic_category().message(error));
  }
}

Process::~Process() {
  signal(SIGKILL);
  reap(0);
}

void Process::signal(int number) const {
  if (!status_) {
    kill(id_, number);
  }
}

bool Process::reap(int options) {
  if (int status = 0; !status_ && waitpid(id_, &status, options) == id_) {
    status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }
  return status_.has_value();
}

bool Process::has_ended() { return reap(WNOHANG); }

std::string Process::out() const { return read_file(streams_ / "out", 1 << 28); }

std::string Process::err() const { return read_file(streams_ / "err", 1 << 28); }

Outcome Process::wait() {
  reap(0);
  return {status_.value(), out(), err()};
}

}  // namespace framejet::test
