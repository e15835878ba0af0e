#include "schedules/tiling/io/tuning_records.h"

#include "problem/text.h"
#include "schedules/tiling/io/plan_json.h"
#include "schedules/tiling/plan/validator.h"
#include "support/json_reading.h"

namespace tilewright {
namespace {

void read_record(std::string_view line, const CpuMachine &machine, std::vector<StoredPlan> &plans) {
    const Json json = parse_object(line);
    field_of(json, "version");
    check_version(json, tuning_format_version);
    const Problem problem = parse_problem(read_string(field_of(json, "problem"), "problem"));
    const StoredPlan tuned = {problem, plan_from_json(field_of(json, "plan"), problem)};
    validate(tuned.problem, tuned.plan);
    const std::string cpu = read_string(field_of(json, "cpu"), "cpu");
    const int64_t vector_bytes = read_integer(field_of(json, "vector_bytes"), "vector_bytes", 4, 64);
    const int64_t threads = read_integer(field_of(json, "threads"), "threads", 1, most_cores);
    if (cpu == machine.name && vector_bytes == machine.vector_bytes && threads == machine.cores) {
        std::erase_if(plans, [&](const StoredPlan &earlier) { return earlier.problem == tuned.problem; });
        plans.push_back(tuned);
    }
}

}  // namespace

std::string tuning_record(const StoredPlan &tuned, const CpuMachine &machine, double seconds,
                          double untuned_seconds) {
    const auto milliseconds = [](double time) { return std::round(time * 1e8) / 1e5; };
    return json_text({{"version", tuning_format_version},
                      {"problem", to_text(tuned.problem)},
                      {"cpu", machine.name},
                      {"vector_bytes", machine.vector_bytes},
                      {"threads", machine.cores},
                      {"median_ms", milliseconds(seconds)},
                      {"untuned_ms", milliseconds(untuned_seconds)},
                      {"plan", to_json(tuned.plan)}},
                     -1);
}

TuningRecords parse_tuning_records(std::string_view text, const CpuMachine &machine) {
    TuningRecords records;
    int64_t number = 0;
    for (const std::string_view line : split(text, "\n")) {
        ++number;
        try {
            if (!trimmed(line).empty()) {
                read_record(line, machine, records.plans);
            }
        } catch (const Refusal &refusal) {
            records.skipped.push_back(fmt::format("{}: {}", number, refusal.what()));
        }
    }
    return records;
}

}  // namespace tilewright
