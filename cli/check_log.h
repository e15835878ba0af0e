// This reports what `check` finds: a line as each kernel ends, then a summary, and JUnit XML if that was
// asked for.
#pragma once

#include "cli/verbs.h"
#include "harness/check/baseline.h"
#include "support/files.h"

namespace tilewright {

struct Checked {
    enum Result { passed, changed, failed } result = passed;
    std::string text;
    double seconds = 0;
    Figures figures = {};
};

// Generates the kernels, and checks each in a process of its own, so that one which touches a guard page
// fails alone.
void check_kernels(std::span<const Kernel> kernels, const Request &request, uint64_t seed, bool times,
                   const std::function<void(size_t, Checked)> &finished);

class CheckLog {
public:
    explicit CheckLog(const std::string &junit_file);  // Refuses one that cannot be written.

    void add(const std::string &label, const Checked &checked, size_t label_width = 0);
    ExitStatus finish() const;

private:
    std::string junit_file_;
    std::vector<std::pair<std::string, Checked>> checked_;
};

}  // namespace tilewright
