// What every verb is given: some problems, and how to plan them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/library.h"
#include "problem/list.h"
#include "schedules/tiling/machine.h"

namespace tilewright {

struct Request {
    std::vector<std::string> problem_words;  // One of these three.
    std::string problem_file;
    std::string list_file;

    std::string schedule = "cpu";
    std::string target = "host";
    std::optional<int64_t> cores;
    std::optional<int> jobs;

    bool is_list() const { return !list_file.empty(); }

    // A lone problem has no name and no place.
    std::vector<ListEntry> entries(ProblemParser parse = parse_problem) const;

    CpuMachine machine() const;
    Plan plan(const ListEntry &entry, const CpuMachine &machine) const;

    // A lone problem's kernel is called `library`, and a list's `library_entry`.
    std::vector<Kernel> kernels(const std::vector<ListEntry> &entries, const std::string &library) const;

    // Fills in the jobs, and a progress line if standard error is a terminal.
    LibraryOptions library_options() const;
};

}  // namespace tilewright
