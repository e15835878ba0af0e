// What the verbs share: some problems, and how to plan and generate them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/files.h"
#include "compiler/library.h"
#include "compiler/processes.h"
#include "problem/list.h"
#include "schedules/tiling/planner.h"

namespace tilewright {

enum class Validation { now, later };

struct Planning {
    CpuMachine cpu;
    PlanOptions options;
};

// The flags, as they were typed.
struct Request {
    std::vector<std::string> problem_words;  // One of these three.
    std::string problem_file;
    std::string list_file;
    std::string paddings;
    bool paddings_contiguous = true;

    std::string schedule;
    std::string machine = "host";
    std::optional<int64_t> cores;
    std::string tiles;
    std::optional<bool> bypass;
    std::optional<bool> pad_flag;

    std::string target = "host";
    std::optional<int> jobs;

    bool is_list() const { return !list_file.empty(); }

    // A lone problem has no name and no place.
    std::vector<ListEntry> entries(Validation validation = Validation::now) const;

    Planning planning() const;

    // A lone problem's kernel is called `library`, and a list's `library_entry`.
    std::vector<Kernel> kernels(const std::vector<ListEntry> &entries, const std::string &library) const;

    // Fills in the jobs, and a progress line if standard error is a terminal.
    LibraryOptions library_options() const;
};

// The kernels in a shared library that lasts as long as this does: the same code that `build` ships.
class TemporaryLibrary {
public:
    TemporaryLibrary(const Request &request, const std::vector<ListEntry> &entries);

    const std::vector<Kernel> &kernels() const { return kernels_; }
    const std::filesystem::path &path() const { return path_; }

private:
    std::vector<Kernel> kernels_;
    InterruptScope interrupt_scope_;
    TemporaryFolder folder_;
    std::filesystem::path path_;
};

}  // namespace tilewright
