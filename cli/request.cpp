#include "cli/request.h"

#include <set>

#include <fmt/ranges.h>

#include "cli/console.h"
#include "compiler/emit/names.h"
#include "problem/validate.h"
#include "runtime/cpus.h"
#include "schedules/tiling/io/machine_json.h"
#include "schedules/tiling/io/plan_json.h"
#include "schedules/tiling/io/tuning_records.h"
#include "support/refusal.h"
#include "support/words.h"

namespace tilewright {
namespace {

// The operator's `paddings`: two values for each of the trailing axes, outermost first.
void apply_paddings(Problem &problem, const std::vector<int64_t> &values, bool contiguous) {
    const size_t axes = values.size() / 2;
    auto *pad = problem.as<Pad>();
    if (pad == nullptr || pad->padding != std::vector<Padding>(pad->padding.size())) {
        refuse("takes the place of a pad op's 'padding' key");
    }
    if (values.size() % 2 != 0 || axes > pad->padding.size()) {
        refuse("{} values for {} axes; each axis takes two", values.size(), pad->padding.size());
    }
    for (size_t i = 0; i < axes; ++i) {
        pad->padding[pad->padding.size() - axes + i] =
            contiguous ? Padding{values[2 * i], values[2 * i + 1]} : Padding{values[i], values[axes + i]};
    }
}

bool names_a_file(const std::string &word) {
    return word.find_first_of("./") != std::string::npos;
}

std::vector<StoredPlan> read_plans(const std::string &file) {
    const std::string text = read_file(file);
    return refusing_at(printable(file), [&] { return parse_plan_file(text); });
}

std::vector<StoredPlan> read_tuning(const std::string &file, const CpuMachine &machine) {
    const TuningRecords records = parse_tuning_records(read_file(file), machine);
    static std::set<std::string> reported;  // Each variant of `portable` reads the file for its own CPU.
    for (const std::string &why : records.skipped) {
        if (reported.insert(file + why).second) {
            warn(fmt::format("{}:{}; the line is skipped", printable(file), why));
        }
    }
    return records.plans;
}

std::vector<ListEntry> chosen(const std::vector<ListEntry> &entries, const std::vector<std::string> &names) {
    std::vector<ListEntry> found;
    for (const std::string &name : names) {
        const auto entry = std::ranges::find(entries, name, &ListEntry::name);
        if (entry == entries.end()) {
            refuse("--only {}: the list has no such name", excerpt(name));
        }
        found.push_back(*entry);
    }
    return names.empty() ? entries : found;
}

Machine machine_named(const std::string &name, const CpuMachine &usual) {
    if (lowercase(name) == "host") {
        return usual;
    }
    if (const std::optional<AscendMachine> chip = ascend_machine_named(name)) {
        return *chip;
    }
    if (!names_a_file(name) && !std::filesystem::exists(name)) {
        constexpr auto names = std::to_array<std::string_view>(
            {"host", "ascend910b", "ascend910_93", "ascend950", "ascend910", "FILE.json"});
        refuse("unknown machine '{}'; {}", excerpt(name), suggestion(lowercase(name), names));
    }
    const std::string text = read_file(name);
    return refusing_at(printable(name), [&] { return parse_machine(text, usual); });
}

}  // namespace

Request Request::with_problems_of(const std::string &a_schedule) const {
    Request completed = *this;
    if (problem_words.empty() && problem_file.empty() && !is_list() && names_a_file(a_schedule)) {
        const std::vector<StoredPlan> plans = read_plans(a_schedule);
        if (plans.size() == 1 && plans.front().name.empty()) {
            completed.problem_words = {to_text(plans.front().problem)};
        } else if (!plans.empty()) {
            completed.list_file = a_schedule;
            completed.lists_plans = true;
        }
    }
    return completed;
}

std::vector<ListEntry> Request::plan_file_entries() const {
    std::vector<ListEntry> found;
    for (const StoredPlan &stored : read_plans(list_file)) {
        const std::string place = fmt::format("{}: problem {}", printable(list_file), found.size() + 1);
        refusing_at(place, [&] {
            check_identifier(stored.name);
            validate(stored.problem);
            if (std::ranges::count(found, stored.name, &ListEntry::name) > 0) {
                refuse("the name '{}' is repeated", excerpt(stored.name));
            }
        });
        found.push_back({stored.name, stored.problem, place});
    }
    return found;
}

std::vector<ListEntry> Request::entries(Validation validation) const {
    const int given = (problem_words.empty() ? 0 : 1) + (problem_file.empty() ? 0 : 1) + (is_list() ? 1 : 0);
    if (given != 1) {
        refuse(
            "give either a problem, such as \"conv input=1x3x224x224 weight=64x3x7x7\", or --list FILE, "
            "or --model FILE");
    }
    const auto parse = [&](std::string_view text) {
        Problem problem = parse_unvalidated(text);
        if (!paddings.empty()) {
            refusing_at("--paddings " + excerpt(paddings),
                        [&] { apply_paddings(problem, parse_integers(paddings), paddings_contiguous); });
        }
        if (validation == Validation::now) {
            validate(problem);
        }
        return problem;
    };
    if (is_list()) {
        return chosen(lists_plans ? plan_file_entries() : read_list(list_file, parse), only);
    }
    const std::string text =
        problem_file.empty() ? fmt::to_string(fmt::join(problem_words, " ")) : read_file(problem_file);
    return {{"", parse(require_utf8(text)), ""}};
}

std::vector<Planning> Request::plannings() const {
    std::vector<Planning> all;
    for (const Target &variant : targets_named(target, system)) {
        all.push_back(planning_for(variant));
    }
    return all;
}

Planning Request::planning_for(const Target &target) const {
    Machine described = machine_named(machine, target.machine());
    std::visit([&](auto &any) { any.cores = cores.value_or(any.cores); }, described);
    const auto *chip = std::get_if<AscendMachine>(&described);

    Planning planning{chip != nullptr ? target.machine() : std::get<CpuMachine>(described), {}, target};
    planning.warn = [](const std::string &message) { warn(message); };
    planning.cpu.cold_weights |= cold_weights ? 1 : 0;
    PlanOptions &options = planning.options;
    const bool overrides_table = !tiles.empty() || bypass.has_value();
    options.schedule = names_a_file(schedule) ? Schedule::file
                       : !schedule.empty()    ? schedule_named(schedule)
                       : overrides_table      ? Schedule::table
                       : chip != nullptr      ? Schedule::ascend
                       : !tuning_file.empty() ? Schedule::tuned
                                              : Schedule::cpu;
    if (options.schedule == Schedule::file) {
        options.stored = read_plans(schedule);
    }
    if ((options.schedule == Schedule::tuned) == tuning_file.empty()) {
        refuse("--schedule {}: {}", excerpt(name_of(options.schedule)),
               tuning_file.empty() ? "needs --tuning FILE" : "takes no --tuning file");
    }
    if (options.schedule == Schedule::tuned) {
        options.stored = read_tuning(tuning_file, planning.cpu);
    }
    if (chip != nullptr) {
        options.chip = *chip;
    }
    if (!tiles.empty()) {
        options.tiles = refusing_at("--tiles " + excerpt(tiles), [&] { return parse_integers(tiles); });
    }
    options.bypass = bypass;
    options.pad_flag = pad_flag;
    if (overrides_table && tiling_of(options.schedule) != Schedule::table) {
        refuse("--schedule {}: --tiles and --bypass belong to --schedule table", schedule);
    }
    if ((chip != nullptr || pad_flag) && !options.follows_chip()) {
        refuse("--schedule {}: {} needs --schedule ascend", name_of(options.schedule),
               chip != nullptr ? "an Ascend machine" : "--pad-flag");
    }
    return planning;
}

std::vector<Kernel> Request::kernels(const std::vector<ListEntry> &entries,
                                     const std::string &library) const {
    check_kernel_name(library);
    const std::vector<Planning> how = plannings();
    std::vector<Kernel> planned;
    SymbolTable symbols;
    for (const ListEntry &entry : entries) {
        refusing_at(entry.place, [&] {
            planned.push_back(
                plan_kernel(!entry.name.empty() ? library + '_' + entry.name : library, entry.problem, how));
            symbols.add(planned.back());
        });
    }
    return planned;
}

Cache Request::cache() const {
    const int64_t most_bytes = Cache::default_most_bytes();
    const std::filesystem::path folder =
        cache_folder.empty() ? Cache::default_folder() : std::filesystem::path(cache_folder);
    try {
        return skips_cache || folder.empty() ? Cache() : Cache(folder, most_bytes);
    } catch (const Refusal &refusal) {
        warn(fmt::format("{}; going on without it", refusal.what()));
        return {};
    }
}

GenerationOptions Request::generation_options() const {
    GenerationOptions options;
    options.jobs = jobs.value_or(tw_usable_cpus());
    options.cache = cache();
    options.c_compiler = c_compiler;
    options.target = targets_named(target, system).front();
    options.progress = show_progress;
    return options;
}

int threads_for(const CpuMachine &machine) {
    if (machine.cores > tw_default_threads()) {
        refuse("{} cannot be timed where kernels get {}; give --threads", counted(machine.cores, "thread"),
               tw_default_threads());
    }
    return static_cast<int>(machine.cores);
}

std::string label_of(const ListEntry &entry) {
    return entry.name.empty() ? to_text(entry.problem) : entry.name;
}

}  // namespace tilewright
