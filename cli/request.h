// What the verbs share: some problems, and how to plan and generate them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "compiler/library.h"
#include "compiler/model.h"
#include "compiler/planning.h"
#include "problem/list.h"

namespace tilewright {

enum class Validation { now, later };

// The flags, as they were typed.
struct Request {
    std::vector<std::string> problem_words;  // One of these four.
    std::string problem_file;
    std::string list_file;
    ModelRequest model;
    std::string dtype, math;        // For a model.
    std::vector<std::string> only;  // Names in the list.
    bool lists_plans = false;       // The list file is a plan file.
    std::string paddings;
    bool paddings_contiguous = true;

    std::string schedule;
    std::string tuning_file;
    std::string machine = "host";
    std::optional<int64_t> cores;
    bool cold_weights = false;
    std::string tiles;
    std::optional<bool> bypass;
    std::optional<bool> pad_flag;

    std::string target;  // If this is empty, it is the system's usual one.
    std::string system = "linux";
    std::string c_compiler;
    std::string emulator;
    std::optional<int> jobs;
    std::string cache_folder;
    bool skips_cache = false;

    // If this request names no problem, and `a_schedule` is a plan file, the result has that file's problems.
    Request with_problems_of(const std::string &a_schedule) const;

    bool is_model() const { return !model.file.empty(); }
    bool is_list() const { return !list_file.empty(); }

    // A lone problem has no name and no place.
    std::vector<ListEntry> entries(Validation validation = Validation::now) const;

    // For each of the target's variants, and for the first alone.
    std::vector<Planning> plannings() const;
    Planning planning() const { return plannings().front(); }

    // A lone problem's kernel is called `library`, and a list's `library_entry`.
    std::vector<Kernel> kernels(const std::vector<ListEntry> &entries, const std::string &library) const;

    Cache cache() const;
    GenerationOptions generation_options() const;

private:
    std::vector<ListEntry> plan_file_entries() const;
    Planning planning_for(const Target &target) const;
};

// A kernel is timed on as many threads as it was planned for. Refuses more than the pool has.
int threads_for(const CpuMachine &machine);

// A list's name for it, or else its text.
std::string label_of(const ListEntry &entry);

}  // namespace tilewright
