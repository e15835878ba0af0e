#include "cli/model_report.h"

#include "cli/markup.h"
#include "problem/text.h"

namespace tilewright {
namespace {

const ComparedProblem &compared_for(const Comparisons &all, const network::Call &call) {
    return *std::ranges::find(all.problems, call.problem,
                              [](const ComparedProblem &one) { return one.entry.problem; });
}

double seconds_of(const ComparedProblem &compared, size_t schedule) {
    const Contestant &own = compared.schedules[schedule];
    return (own.is_ok() ? own : compared.schedules.front()).timing.seconds;
}

double total_seconds(const Comparisons &all, const network::Program &program, size_t schedule) {
    double seconds = 0;
    for (const network::Call &call : program.calls) {
        seconds += seconds_of(compared_for(all, call), schedule);
    }
    return seconds;
}

std::string time_table(const Comparisons &all, const network::Program &program) {
    double longest = 1e-12;
    for (const ComparedProblem &compared : all.problems) {
        longest = std::max(longest, seconds_of(compared, 0));
    }
    const double total = std::max(total_seconds(all, program, 0), longest);
    std::string html =
        R"(<div class="scrolls"><table id="time"><tr><th>step</th><th></th><th>ms</th><th>share</th><th></th></tr>)";
    for (size_t i = 0; i < program.calls.size(); ++i) {
        const network::Call &call = program.calls[i];
        const double seconds = seconds_of(compared_for(all, call), 0);
        html += fmt::format(
            R"(<tr><td>{} {}</td><td class="chart"><div class="bar" style="width:{:.1f}%;background:{}"></div></td><td>{:.3f}</td><td>{:.1f}%</td><td class="note">{}</td></tr>)"
            "\n",
            i + 1, markup_text(call.name), 100 * seconds / longest,
            call.problem->flops() > 0 ? "#0072b2" : "#e69f00", 1e3 * seconds, 100 * seconds / total,
            markup_text(to_text(call.problem)));
    }
    return html + "</table></div>\n";
}

// Steps run from left to right, and addresses upward.
std::string memory_map(const network::Program &program) {
    constexpr double width = 760;
    constexpr double height = 240;
    const double per_step = width / static_cast<double>(std::max<size_t>(program.calls.size(), 1));
    const double per_byte =
        height / static_cast<double>(program.unknowns.typical(program.workspace_bytes) + 1);
    const std::vector<network::Lifetime> lifetimes = program.lifetimes();
    std::string svg = fmt::format(
        R"(<svg id="memory" viewBox="0 0 {} {}" role="img" aria-label="The workspace">)", width, height);
    for (size_t i = 0; i < lifetimes.size(); ++i) {
        const auto [bytes, first, last] = lifetimes[i];
        const int64_t end = program.unknowns.typical(program.buffers[i].offset) + bytes;
        if (bytes > 0) {
            svg += fmt::format(
                R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="#56b4e9" stroke="#fff" stroke-width="0.5"><title>{}: {}, steps {} to {}</title></rect>)",
                first * per_step, height - static_cast<double>(end) * per_byte, (last - first + 1) * per_step,
                static_cast<double>(bytes) * per_byte, markup_text(program.calls[first].name),
                bytes_text(bytes), first + 1, last + 1);
        }
    }
    return svg + "</svg>\n";
}

}  // namespace

std::string totals_text(const Comparisons &all, const network::Program &program) {
    std::string text;
    for (size_t i = 0; !all.problems.empty() && i < all.problems.front().schedules.size(); ++i) {
        const auto untimed = std::ranges::count_if(program.calls, [&](const network::Call &call) {
            return seconds_of(compared_for(all, call), i) == 0;
        });
        text += fmt::format(
            "all {}, each timed alone, under {}: {:.3f} ms{}\n", counted(std::ssize(program.calls), "step"),
            printable(all.problems.front().schedules[i].name), 1e3 * total_seconds(all, program, i),
            untimed > 0 ? fmt::format(", but for {} that could not be timed", untimed) : "");
    }
    return text;
}

std::string overview_html(const Comparisons &all, const network::Program &program) {
    return fmt::format(
        "<h2>Where the time goes</h2>\n<pre>{}</pre>\n{}<h2>Where the memory goes</h2>\n"
        "<p>The workspace's tensors take {}, of which at most {} are live at once. Each box is a buffer: "
        "steps run from left to right, and addresses upward.</p>\n{}",
        markup_text(totals_text(all, program)), time_table(all, program),
        bytes_text(program.unknowns.typical(program.workspace_bytes)),
        bytes_text(network::peak_live_bytes(program.lifetimes())), memory_map(program));
}

}  // namespace tilewright
