#include "cli/model_report.h"

#include "cli/markup.h"
#include "cli/model_request.h"
#include "network/route.h"
#include "problem/text.h"

namespace tilewright {
namespace {

// A call of the way that runs at the typical sizes. One in a span is timed on the band that it was planned
// for.
struct Step {
    const network::Call *call;
    size_t number;  // As `plan` has it.
    double bands = 1;
};

std::vector<Step> steps_of(const network::Program &program) {
    std::vector<Step> steps;
    const auto add = [&](size_t first, size_t end) {
        for (size_t i = first; i < end; ++i) {
            steps.push_back({&program.call(i), i + 1});
        }
    };
    if (!is_banded(program)) {
        add(0, program.calls.size());
        return steps;
    }
    const network::Route &route = *program.banded;
    add(program.calls.size() + route.first_call, program.calls.size() + route.end_call);
    for (size_t i = 0; i < route.stages.size(); ++i) {
        const network::Stage &stage = route.stages[i];
        const int64_t rows = program.unknowns.typical(route.tables.numbers[route.tables.stages[i].rows]);
        for (size_t call = stage.first_call; call < stage.end_call; ++call) {
            steps[call - route.first_call].bands =
                static_cast<double>(rows) / static_cast<double>(stage.planned_rows);
        }
    }
    return steps;
}

const ComparedProblem &compared_for(const Comparisons &all, const network::Call &call) {
    return *std::ranges::find(all.problems, call.problem,
                              [](const ComparedProblem &one) { return one.entry.problem; });
}

double seconds_of(const Comparisons &all, const Step &step, size_t schedule) {
    const ComparedProblem &compared = compared_for(all, *step.call);
    const Contestant &own = compared.schedules[schedule];
    return step.bands * (own.is_ok() ? own : compared.schedules.front()).timing.seconds;
}

double total_seconds(const Comparisons &all, const std::vector<Step> &steps, size_t schedule) {
    double seconds = 0;
    for (const Step &step : steps) {
        seconds += seconds_of(all, step, schedule);
    }
    return seconds;
}

std::string time_table(const Comparisons &all, const std::vector<Step> &steps) {
    double longest = 1e-12;
    for (const Step &step : steps) {
        longest = std::max(longest, seconds_of(all, step, 0));
    }
    const double total = std::max(total_seconds(all, steps, 0), longest);
    std::string html =
        R"(<div class="scrolls"><table id="time"><tr><th>step</th><th></th><th>ms</th><th>share</th><th></th></tr>)";
    for (const Step &step : steps) {
        const network::Call &call = *step.call;
        const double seconds = seconds_of(all, step, 0);
        html += fmt::format(
            R"(<tr><td>{} {}</td><td class="chart"><div class="bar" style="width:{:.1f}%;background:{}"></div></td><td>{:.3f}</td><td>{:.1f}%</td><td class="note">{}</td></tr>)"
            "\n",
            step.number, markup_text(call.name), 100 * seconds / longest,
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

std::string whole_memory_html(const network::Program &program) {
    return fmt::format(
        "<p>The workspace's tensors take {}, of which at most {} are live at once. Each box is a buffer: "
        "steps run from left to right, and addresses upward.</p>\n{}",
        bytes_text(program.unknowns.typical(program.workspace_bytes)),
        bytes_text(network::peak_live_bytes(program.lifetimes())), memory_map(program));
}

// Steps run from left to right. A span is as tall as its memory, of which the tensors that are held whole are
// the lower part.
std::string span_chart(const network::Program &program, const std::vector<network::SpanSummary> &spans) {
    constexpr double width = 760;
    constexpr double height = 200;
    constexpr double margin = 20;
    const network::Route &route = *program.banded;
    const int64_t limit = program.cutting.limit();
    const int64_t most = std::max(limit, network::tensor_bytes_of(program));
    const auto x_of = [&](size_t call) {
        return width * static_cast<double>(call - route.first_call) /
               static_cast<double>(route.end_call - route.first_call);
    };
    const auto y_of = [&](int64_t bytes) {
        return margin + height * (1 - static_cast<double>(bytes) / static_cast<double>(most));
    };
    std::string svg = fmt::format(R"(<svg id="spans" viewBox="0 0 {} {}" role="img" aria-label="The spans">)",
                                  width, height + 2 * margin);
    const auto add_box = [&](size_t first, size_t end, int64_t bytes, std::string_view colour,
                             const std::string &title) {
        if (first < end) {
            svg += fmt::format(
                R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}" stroke="#fff"><title>{}: {}</title></rect>)",
                x_of(first), y_of(bytes), x_of(end) - x_of(first), y_of(0) - y_of(bytes), colour, title,
                bytes_text(bytes));
        }
    };
    add_box(route.first_call, route.end_call, program.unknowns.typical(route.held_bytes), "#c5cbd6",
            "the most that is held whole");
    for (size_t i = 0; i < spans.size(); ++i) {
        const network::SpanSummary &span = spans[i];
        add_box(span.first_call, span.end_call, span.bytes, "#56b4e9", fmt::format("span {}", i + 1));
        add_box(span.first_call, span.end_call,
                program.unknowns.typical(route.tables.numbers[route.tables.spans[i].start]), "#0072b2",
                fmt::format("held whole during span {}", i + 1));
        svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{}</text>)",
                           (x_of(span.first_call) + x_of(span.end_call)) / 2, y_of(0) + 15, i + 1);
    }
    return svg + fmt::format(R"(<path d="M0 {0:.1f}H{1}" stroke="#d55e00" stroke-dasharray="6 4"/>)"
                             R"(<text x="{1}" y="{2:.1f}" text-anchor="end">the limit, {3}</text></svg>)"
                             "\n",
                             y_of(limit), width, y_of(limit) - 5, bytes_text(limit));
}

std::string banded_memory_html(const network::Program &program) {
    const std::vector<network::SpanSummary> spans = network::spans_of(program);
    std::string rows;
    for (size_t i = 0; i < spans.size(); ++i) {
        const network::SpanSummary &span = spans[i];
        rows += fmt::format(
            R"(<tr><td>{}</td><td>{} to {}</td><td>{}</td><td>{}</td><td>{}</td><td class="note">{} to {}</td></tr>)"
            "\n",
            i + 1, program.calls.size() + span.first_call + 1, program.calls.size() + span.end_call,
            span.rows, span.band_rows, bytes_text(span.bytes),
            markup_text(program.band_calls[span.first_call].name),
            markup_text(program.band_calls[span.end_call - 1].name));
    }
    return fmt::format(
        "<p>The network runs in bands, and the workspace's tensors take {}. Steps run from left to right, "
        "and each "
        "span is as tall as its memory.</p>\n"
        R"(<p><span class="key"><i style="background:#56b4e9"></i>a span's bands</span>)"
        R"(<span class="key"><i style="background:#0072b2"></i>held whole meanwhile</span>)"
        R"(<span class="key"><i style="background:#c5cbd6"></i>the most that is ever held whole</span></p>)"
        "\n{}"
        R"(<div class="scrolls"><table><tr><th>span</th><th>steps</th><th>rows</th><th>in a band</th><th>memory</th><th></th></tr>)"
        "\n{}</table></div>\n",
        bytes_text(network::tensor_bytes_of(program)), span_chart(program, spans), rows);
}

}  // namespace

std::vector<ListEntry> timed_entries(const network::Program &program) {
    const std::vector<Step> steps = steps_of(program);
    std::vector<ListEntry> entries = entries_of(program);
    std::erase_if(entries, [&](const ListEntry &entry) {
        return std::ranges::none_of(steps,
                                    [&](const Step &step) { return step.call->problem == entry.problem; });
    });
    return entries;
}

std::string totals_text(const Comparisons &all, const network::Program &program) {
    const std::vector<Step> steps = steps_of(program);
    std::string text;
    for (size_t i = 0; !all.problems.empty() && i < all.problems.front().schedules.size(); ++i) {
        const auto untimed =
            std::ranges::count_if(steps, [&](const Step &step) { return seconds_of(all, step, i) == 0; });
        text += fmt::format(
            "all {}, each timed alone{}, under {}: {:.3f} ms{}\n", counted(std::ssize(steps), "step"),
            is_banded(program) ? " and counted once for each band" : "",
            printable(all.problems.front().schedules[i].name), 1e3 * total_seconds(all, steps, i),
            untimed > 0 ? fmt::format(", but for {} that could not be timed", untimed) : "");
    }
    return text;
}

std::string overview_html(const Comparisons &all, const network::Program &program) {
    return fmt::format("<h2>Where the time goes</h2>\n<pre>{}</pre>\n{}<h2>Where the memory goes</h2>\n{}",
                       markup_text(totals_text(all, program)), time_table(all, steps_of(program)),
                       is_banded(program) ? banded_memory_html(program) : whole_memory_html(program));
}

}  // namespace tilewright
