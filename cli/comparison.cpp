#include "cli/comparison.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "cli/markup.h"
#include "schedules/tiling/io/plan_json.h"
#include "support/json_reading.h"

namespace tilewright {
namespace {

// Every row has every column; those that it cannot fill are null.
Json columns_of(const ComparedProblem &problem, const Contestant &one) {
    const auto if_ok = [&](const auto &value) { return one.is_ok() ? Json(value) : Json(); };
    const bool only_moves_data = problem.entry.problem->flops() == 0;
    return {{"name", one.name},
            {"status", word_for(one.status, status_words)},
            {"median_ms", if_ok(1e3 * one.timing.seconds)},
            {"spread", if_ok(one.timing.spread())},
            {"relative_speed", if_ok(problem.relative_speed(one))},
            {"gflops", only_moves_data ? Json() : if_ok(problem.giga_rate(one))},
            {"gbps", if_ok(moved_bytes(problem.entry.problem) / one.timing.seconds / 1e9)},
            {"peak_share", if_ok(problem.peak_share(one))},
            {"worst_error", if_ok(one.largest_error)},
            {"error_share", if_ok(one.error_share)},
            {"scratch_bytes", if_ok(one.scratch_bytes)},
            {"code_bytes", if_ok(one.code_bytes)},
            {"generation_seconds", if_ok(one.generation_seconds)},
            {"algorithm", if_ok(one.plan.algorithm_name())},
            {"too_close_to", if_ok(problem.too_close_to(one))},
            {"reason", one.is_ok() ? Json() : Json(one.reason)}};
}

std::string csv_cell(const Json &value) {
    return value.is_null() ? ""
           : value.is_number()
               ? value.dump()
               : csv_text(value.is_array()
                              ? fmt::to_string(fmt::join(value.get<std::vector<std::string>>(), " "))
                              : value.get<std::string>());
}

}  // namespace

double ComparedProblem::relative_speed(const Contestant &one) const {
    double best = one.timing.seconds;
    for (const Contestant &other : schedules) {
        best = other.is_ok() ? std::min(best, other.timing.seconds) : best;
    }
    return best / one.timing.seconds;
}

std::vector<std::string> ComparedProblem::too_close_to(const Contestant &one) const {
    std::vector<std::string> names;
    for (const Contestant &other : schedules) {
        if (&other != &one && other.is_ok() && other.timing.is_too_close_to(one.timing)) {
            names.push_back(other.name);
        }
    }
    return names;
}

Cells cells_of(const ComparedProblem &problem) {
    Cells cells = {{"schedule", "median ms", "spread", "speed", std::string(problem.rate_unit()), "of peak",
                    "error", "scratch", "code", "made in", ""}};
    for (const Contestant &one : problem.schedules) {
        if (!one.is_ok()) {
            cells.push_back(
                {printable(one.name),
                 fmt::format("{}: {}",
                             one.status == Status::too_slow ? "too slow" : word_for(one.status, status_words),
                             one.reason)});
            continue;
        }
        const std::vector<std::string> close = problem.too_close_to(one);
        cells.push_back(
            {printable(one.name), fmt::format("{:.3f}", 1e3 * one.timing.seconds),
             fmt::format("{:.1f}%", 100 * one.timing.spread()),
             fmt::format("{:.{}f}x", problem.relative_speed(one), problem.relative_speed(one) < 0.1 ? 3 : 2),
             fmt::format("{:.1f}", problem.giga_rate(one)),
             fmt::format("{:.0f}%", 100 * problem.peak_share(one)), fmt::format("{:.1e}", one.largest_error),
             bytes_text(one.scratch_bytes), bytes_text(one.code_bytes),
             fmt::format("{:.1f} s", one.generation_seconds),
             close.empty() ? "" : printable(fmt::format("too close to call: {}", fmt::join(close, ", ")))});
    }
    return cells;
}

std::string machine_text(const Comparisons &all) {
    return fmt::format("{}, {}: peak {:.0f} GFLOP/s, and {:.0f} GB/s beyond the caches", all.machine.name,
                       counted(all.machine.cores, "thread"), all.peak.flops_per_second / 1e9,
                       all.peak.bytes_per_second / 1e9);
}

std::string table_text(const ComparedProblem &problem) {
    const Cells cells = cells_of(problem);
    std::vector<size_t> widths(cells.front().size());
    for (const std::vector<std::string> &row : cells) {
        for (size_t i = 0; i + 1 < row.size(); ++i) {
            widths[i] = std::max(widths[i], row[i].size());
        }
    }
    std::string text = fmt::format("{}{}{}\n", problem.entry.name, problem.entry.name.empty() ? "" : ": ",
                                   to_text(problem.entry.problem));
    for (const std::vector<std::string> &row : cells) {
        text += fmt::format("  {:<{}}", row.front(), widths.front());
        for (size_t i = 1; i + 1 < row.size(); ++i) {
            text += fmt::format("  {:>{}}", row[i], widths[i]);
        }
        text += (row.back().empty() ? "" : "  ") + row.back() + '\n';
    }
    return text;
}

std::string json_text(const Comparisons &all) {
    constexpr int format_version = 1;
    Json json = {{"version", format_version},
                 {"cpu", all.machine.name},
                 {"threads", all.machine.cores},
                 {"peak_gflops", all.peak.flops_per_second / 1e9},
                 {"peak_gbps", all.peak.bytes_per_second / 1e9}};
    for (const ComparedProblem &problem : all.problems) {
        Json entry = problem.entry.name.empty() ? Json::object() : Json{{"name", problem.entry.name}};
        entry["problem"] = to_text(problem.entry.problem);
        for (const Contestant &one : problem.schedules) {
            Json columns = columns_of(problem, one);
            if (one.is_ok() && !one.plan.is_autoscheduled()) {
                columns["plan"] = to_json(one.plan);
            }
            entry["schedules"].push_back(columns);
        }
        json["problems"].push_back(entry);
    }
    return json_text(json) + '\n';
}

std::string csv_text(const Comparisons &all) {
    std::string header;
    std::string rows;
    for (const ComparedProblem &problem : all.problems) {
        for (const Contestant &one : problem.schedules) {
            header = "name,problem";
            rows += csv_text(problem.entry.name) + ',' + csv_text(to_text(problem.entry.problem));
            const Json columns = columns_of(problem, one);
            for (const auto &[key, value] : columns.items()) {
                header += ',' + (key == "name" ? "schedule" : key);
                rows += ',' + csv_cell(value);
            }
            rows += '\n';
        }
    }
    return header + '\n' + rows;
}

}  // namespace tilewright
