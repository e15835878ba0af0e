// Runs work in child processes. They run in parallel, each starts from the same state, and one that crashes
// does not take this process with it.
#pragma once

#include <filesystem>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

namespace tilewright {

struct Outcome {
    int exit_status = 0;  // A signal gives 128 plus its number, as in a shell.
    std::string text;     // What the job returned, or why it did not.
    double seconds = 0;

    bool succeeded() const { return exit_status == 0; }
    bool crashed() const { return exit_status > 128; }
    bool timed_out() const;
};

// Runs `job(i)` for each i below `count`, each in a fork of this process, `parallelism` at a time. `finished`
// is called in this process as each job ends. If it throws, the other jobs are killed.
void run_forked(size_t count, int parallelism, const std::function<std::string(size_t)> &job,
                const std::function<void(size_t, const Outcome &)> &finished);

// A job calls this to have itself killed `seconds` from now, unless it sets another limit first. Zero means
// no limit.
void limit_time(double seconds);

// Runs a program in `folder`, with no shell in between. The outcome's text is all that it printed.
Outcome run_program(const std::vector<std::string> &arguments, const std::filesystem::path &folder = ".");

// Searches the PATH, or the usual folders if there is no PATH. Returns an empty path if it finds nothing.
std::filesystem::path find_program(const std::string &name);

struct Interrupted : std::runtime_error {
    explicit Interrupted(int signal) : std::runtime_error("interrupted"), signal(signal) {}
    int signal;
};

void throw_if_interrupted();

// While one exists, SIGINT, SIGTERM and SIGHUP make the functions above throw `Interrupted`, so that
// temporary files are removed on the way out.
class InterruptScope {
public:
    InterruptScope();
    InterruptScope(const InterruptScope &) = delete;
    InterruptScope &operator=(const InterruptScope &) = delete;
    ~InterruptScope();
};

}  // namespace tilewright
