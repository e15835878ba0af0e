// What the verbs share: some problems, and how to plan and generate them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/library.h"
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
    std::vector<std::string> only;  // Names in the list.
    std::string paddings;
    bool paddings_contiguous = true;

    std::string schedule;
    std::string tuning_file;
    std::string machine = "host";
    std::optional<int64_t> cores;
    std::string tiles;
    std::optional<bool> bypass;
    std::optional<bool> pad_flag;

    std::string target = "host";
    std::optional<int> jobs;
    std::string cache_folder;
    bool skips_cache = false;

    bool is_list() const { return !list_file.empty(); }

    // A lone problem has no name and no place.
    std::vector<ListEntry> entries(Validation validation = Validation::now) const;

    Planning planning() const;

    // A lone problem's kernel is called `library`, and a list's `library_entry`.
    std::vector<Kernel> kernels(const std::vector<ListEntry> &entries, const std::string &library) const;

    Cache cache() const;
    LoweringOptions lowering_options() const;
};

// A kernel is timed on as many threads as it was planned for. Refuses more than the pool has.
int threads_for(const CpuMachine &machine);

// A list's name for it, or else its text.
std::string label_of(const ListEntry &entry);

}  // namespace tilewright
