#include "support/processes.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <list>
#include <system_error>

#include <fmt/format.h>

#include "support/words.h"

namespace tilewright {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::array interrupts = {SIGINT, SIGTERM, SIGHUP};
volatile std::sig_atomic_t pending_interrupt = 0;
int open_scopes = 0;
std::array<void (*)(int), interrupts.size()> previous_handlers;

void note_interrupt(int signal) {
    pending_interrupt = signal;
}

std::string search_path() {
    const char *path = std::getenv("PATH");
    return path != nullptr ? path : "/usr/local/bin:/usr/bin:/bin";
}

void write_all(int file, std::string_view text) {
    for (ssize_t count = 0; !text.empty() && (count = write(file, text.data(), text.size())) > 0;) {
        text.remove_prefix(count);
    }
}

// A forked process, and what it has sent through its pipe. `body` takes the pipe, and returns the text to
// send.
class Child {
public:
    Child(size_t index, const std::function<std::string(int)> &body) : index_(index) {
        std::array<int, 2> ends{};
        std::fflush(nullptr);
        if (pipe2(ends.data(), O_CLOEXEC) != 0) {
            throw std::system_error(errno, std::generic_category(), "cannot make a pipe");
        }
        pid_ = fork();
        if (pid_ == 0) {
            _exit(run(body, ends[1]));
        }
        const int error = errno;
        close(ends[1]);
        pipe_ = ends[0];
        if (pid_ < 0) {
            close(pipe_);
            throw std::system_error(error, std::generic_category(), "cannot start a process");
        }
    }
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;

    ~Child() {
        close(pipe_);
        if (pid_ > 0) {
            kill(pid_, SIGKILL);
            waitpid(pid_, nullptr, 0);
        }
    }

    size_t index() const { return index_; }
    int pipe() const { return pipe_; }

    // Returns false once the child has closed its end of the pipe.
    bool read_some() {
        std::array<char, 4096> buffer{};
        const ssize_t count = read(pipe_, buffer.data(), buffer.size());
        text_.append(buffer.data(), std::max<ssize_t>(count, 0));
        return count > 0 || (count < 0 && errno == EINTR);
    }

    Outcome finish() {
        int status = 0;
        while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
        }
        pid_ = 0;
        throw_if_interrupted();
        if (WIFSIGNALED(status)) {
            text_ += fmt::format("crashed: {}", strsignal(WTERMSIG(status)));
        }
        return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status), text_,
                std::chrono::duration<double>(Clock::now() - start_).count()};
    }

private:
    static int run(const std::function<std::string(int)> &body, int pipe) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (const int signal : interrupts) {
            if (std::signal(signal, SIG_DFL) == SIG_IGN) {
                std::signal(signal, SIG_IGN);
            }
        }
        try {
            write_all(pipe, body(pipe));
            return 0;
        } catch (const std::exception &error) {
            write_all(pipe, error.what());
            return 1;
        }
    }

    size_t index_;
    pid_t pid_ = 0;
    int pipe_ = -1;
    std::string text_;
    Clock::time_point start_ = Clock::now();
};

}  // namespace

void throw_if_interrupted() {
    if (pending_interrupt != 0) {
        throw Interrupted(pending_interrupt);
    }
}

bool Outcome::timed_out() const {
    return exit_status == 128 + SIGALRM;
}

void limit_time(double seconds) {
    const auto microseconds = static_cast<int64_t>(std::ceil(seconds * 1e6));
    const itimerval timer = {{}, {microseconds / 1000000, microseconds % 1000000}};
    std::signal(SIGALRM, SIG_DFL);
    setitimer(ITIMER_REAL, &timer, nullptr);
}

void run_forked(size_t count, int parallelism, const std::function<std::string(size_t)> &job,
                const std::function<void(size_t, const Outcome &)> &finished) {
    constexpr int interrupt_check_ms = 200;
    std::list<Child> running;
    for (size_t next = 0; next < count || !running.empty();) {
        throw_if_interrupted();
        for (; next < count && std::ssize(running) < parallelism; ++next) {
            running.emplace_back(next, [&](int /*pipe*/) { return job(next); });
        }
        std::vector<pollfd> pipes;
        pipes.reserve(running.size());
        for (const Child &child : running) {
            pipes.push_back({child.pipe(), POLLIN, 0});
        }
        poll(pipes.data(), pipes.size(), interrupt_check_ms);
        auto child = running.begin();
        for (const pollfd &pipe : pipes) {
            const auto current = child++;
            if (pipe.revents != 0 && !current->read_some()) {
                finished(current->index(), current->finish());
                running.erase(current);
            }
        }
    }
}

Outcome run_program(const std::vector<std::string> &arguments, const std::filesystem::path &folder) {
    Child child(0, [&](int pipe) -> std::string {
        std::vector<char *> argv(arguments.size() + 1);
        for (size_t i = 0; i < arguments.size(); ++i) {
            argv[i] = const_cast<char *>(arguments[i].c_str());
        }
        // GCC cannot find its linker without a PATH.
        setenv("PATH", search_path().c_str(), 0);
        if (dup2(pipe, STDOUT_FILENO) >= 0 && dup2(pipe, STDERR_FILENO) >= 0 && chdir(folder.c_str()) == 0) {
            execvp(argv[0], argv.data());
        }
        throw std::system_error(errno, std::generic_category(), "cannot run " + arguments[0]);
    });
    while (child.read_some()) {
    }
    return child.finish();
}

std::filesystem::path find_program(const std::string &name) {
    const std::string path = name.find('/') == std::string::npos ? search_path() : ".";
    for (const std::string_view folder : split(path, ":")) {
        const std::filesystem::path candidate = std::filesystem::path(folder) / name;
        if (access(candidate.c_str(), X_OK) == 0 && std::filesystem::is_regular_file(candidate)) {
            return std::filesystem::absolute(candidate);
        }
    }
    return {};
}

InterruptScope::InterruptScope() {
    for (size_t i = 0; i < interrupts.size() && open_scopes == 0; ++i) {
        previous_handlers[i] = std::signal(interrupts[i], note_interrupt);
        if (previous_handlers[i] == SIG_IGN) {
            std::signal(interrupts[i], SIG_IGN);
        }
    }
    ++open_scopes;
}

InterruptScope::~InterruptScope() {
    --open_scopes;
    for (size_t i = 0; i < interrupts.size() && open_scopes == 0; ++i) {
        std::signal(interrupts[i], previous_handlers[i]);
    }
}

}  // namespace tilewright
