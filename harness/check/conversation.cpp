#include "harness/check/conversation.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include <fmt/format.h>

#include "support/processes.h"
#include "support/words.h"

namespace tilewright {

Conversation::Conversation(const std::vector<std::string> &command, const std::filesystem::path &folder)
    : owner_(getpid()) {
    std::vector<char *> argv(command.size() + 1);
    for (size_t i = 0; i < command.size(); ++i) {
        argv[i] = const_cast<char *>(command[i].c_str());
    }
    if (pipe2(input_.data(), O_CLOEXEC) == 0 && pipe2(output_.data(), O_CLOEXEC) == 0) {
        program_ = fork();
        if (program_ == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            if (dup2(input_[0], STDIN_FILENO) >= 0 && dup2(output_[1], STDOUT_FILENO) >= 0 &&
                dup2(output_[1], STDERR_FILENO) >= 0 && chdir(folder.c_str()) == 0) {
                execv(argv[0], argv.data());
            }
            _exit(127);
        }
    }
    if (program_ <= 0) {
        throw std::system_error(errno, std::generic_category(), "cannot start " + command[0]);
    }
}

Conversation::~Conversation() {
    for (const int end : {input_[0], input_[1], output_[0], output_[1]}) {
        close(end);
    }
    if (is_ours() && program_ > 0) {
        kill(program_, SIGKILL);
        waitpid(program_, nullptr, 0);
    }
}

bool Conversation::is_ours() const {
    return owner_ == getpid();
}

// The end of its output would not show that the program has ended, since Wine's server inherits that.
void Conversation::take_turn() {
    constexpr char done = 6;
    constexpr int check_ms = 100;
    std::string printed;
    int status = 0;
    std::ignore = write(input_[1], "\n", 1);
    while (printed.find(done) == std::string::npos) {
        throw_if_interrupted();
        program_ = program_ != 0 && waitpid(program_, &status, WNOHANG) == program_ ? 0 : program_;
        if (pollfd output = {output_[0], POLLIN, 0}; poll(&output, 1, check_ms) > 0) {
            std::array<char, 4096> buffer{};
            printed.append(buffer.data(),
                           std::max<ssize_t>(read(output_[0], buffer.data(), buffer.size()), 0));
        } else if (program_ == 0) {
            throw std::runtime_error(fmt::format("under the emulator: {}: {}",
                                                 WIFSIGNALED(status)
                                                     ? strsignal(WTERMSIG(status))
                                                     : fmt::format("status {}", WEXITSTATUS(status)),
                                                 trimmed(printed)));
        }
    }
}

}  // namespace tilewright
