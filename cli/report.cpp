// This writes a comparison as one HTML page, which loads nothing and runs no script.
#include <algorithm>
#include <cmath>

#include "cli/comparison.h"
#include "cli/markup.h"
#include "problem/shapes.h"
#include "schedules/tiling/io/explain.h"
#include "support/embedded.h"

namespace tilewright {

std::span<const EmbeddedFile> report_files();

namespace {

// Gives each schedule one colour throughout the page.
class Legend {
public:
    std::string_view colour(const std::string &name) {
        constexpr std::array palette = {"#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7",
                                        "#56b4e9", "#6b4c9a", "#8c6d31", "#7f7f7f", "#b5b500"};
        const auto index = std::ranges::find(names_, name) - names_.begin();
        if (index == std::ssize(names_)) {
            names_.push_back(name);
        }
        return palette[index % palette.size()];
    }

    std::string html() {
        std::string keys;
        for (const std::string &name : names_) {
            keys += fmt::format(R"(<span class="key"><i style="background:{}"></i>{}</span>)", colour(name),
                                markup_text(name));
        }
        return "<p>" + keys + "</p>\n";
    }

private:
    std::vector<std::string> names_;
};

// A logarithmic axis spans whole decades, and maps them onto a range of pixels.
struct LogAxis {
    double first_pixel = 0;
    double last_pixel = 0;
    int least = 99;
    int most = -99;

    void include(double value) {
        least = std::min(least, static_cast<int>(std::floor(std::log10(value / 1.2))));
        most = std::max(most, static_cast<int>(std::ceil(std::log10(value * 1.2))));
    }
    double pixel(double value) const {
        return std::lerp(first_pixel, last_pixel, (std::log10(value) - least) / (most - least));
    }
};

// An op that multiplies little counts one operation for each element that it reads.
double operations(const Problem &problem) {
    return problem->flops() > 0 ? problem->flops()
                                : static_cast<double>(element_count(source_shape(problem)));
}

std::string roofline(const Comparisons &all, Legend &legend) {
    struct Point {
        double intensity, rate;
        std::string schedule, title;
    };
    const double top = all.peak.flops_per_second / 1e9;
    const double slope = all.peak.bytes_per_second / 1e9;
    LogAxis x{64, 740};
    LogAxis y{330, 12};
    x.include(top / slope);
    std::vector<Point> points;
    for (const ComparedProblem &compared : all.problems) {
        const Problem &problem = compared.entry.problem;
        for (const Contestant &one : compared.schedules) {
            if (one.is_ok()) {
                points.push_back({operations(problem) / moved_bytes(problem),
                                  operations(problem) / one.timing.seconds / 1e9, one.name,
                                  compared.entry.name + ' ' + one.name});
                x.include(points.back().intensity);
                y.include(points.back().rate);
            }
        }
    }
    const double left = std::pow(10.0, x.least);
    y.include(top);
    y.include(left * slope);

    std::string svg = R"(<svg id="roofline" viewBox="0 0 760 376" role="img" aria-label="Roofline">)";
    for (int decade = x.least; decade <= x.most; ++decade) {
        svg += fmt::format(
            R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="348" text-anchor="middle">{3:g}</text>)",
            x.pixel(std::pow(10.0, decade)), y.first_pixel, y.last_pixel, std::pow(10.0, decade));
    }
    for (int decade = y.least; decade <= y.most; ++decade) {
        svg += fmt::format(
            R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text x="58" y="{0:.1f}" dy="4" text-anchor="end">{3:g}</text>)",
            y.pixel(std::pow(10.0, decade)), x.first_pixel, x.last_pixel, std::pow(10.0, decade));
    }
    svg += fmt::format(
        R"svg(<path class="roof" d="M{} {:.1f}L{:.1f} {:.1f}H{}"/><text x="400" y="370" text-anchor="middle">flops for each byte of the tensors</text><text transform="translate(14 170) rotate(-90)" text-anchor="middle">GFLOP/s</text>)svg",
        x.first_pixel, y.pixel(left * slope), x.pixel(top / slope), y.pixel(top), x.last_pixel);
    for (const auto &[intensity, rate, schedule, title] : points) {
        svg += fmt::format(
            R"(<circle cx="{:.1f}" cy="{:.1f}" r="5" fill="{}" fill-opacity="0.85"><title>{}: {:.3g} GFLOP/s</title></circle>)",
            x.pixel(intensity), y.pixel(rate), legend.colour(schedule), markup_text(title), rate);
    }
    return svg + "</svg>\n";
}

std::string table(const ComparedProblem &compared, Legend &legend) {
    const Cells cells = cells_of(compared);
    std::string html = R"(<div class="scrolls"><table><tr><th>schedule</th><th></th>)";
    for (size_t i = 1; i < cells.front().size(); ++i) {
        html += fmt::format("<th>{}</th>", cells.front()[i]);
    }
    for (size_t number = 0; number < compared.schedules.size(); ++number) {
        const Contestant &one = compared.schedules[number];
        const std::vector<std::string> &row = cells[number + 1];
        html += fmt::format("</tr>\n<tr><td>{}</td>", markup_text(row.front()));
        if (one.is_ok()) {
            html += fmt::format(
                R"(<td class="chart"><div class="bar" style="width:{:.1f}%;background:{}"></div></td>)",
                100 * compared.relative_speed(one), legend.colour(one.name));
        }
        for (size_t i = 1; i + 1 < row.size(); ++i) {
            html += fmt::format("<td>{}</td>", markup_text(row[i]));
        }
        html += fmt::format(R"(<td class="note" colspan="{}">{}</td>)",
                            one.is_ok() ? 1 : cells.front().size(), markup_text(row.back()));
    }
    return html + "</tr></table></div>\n";
}

std::string section(const ComparedProblem &compared, const CpuMachine &machine, Legend &legend) {
    const auto &[name, problem, place] = compared.entry;
    std::string html =
        fmt::format("<h2>{}</h2>\n<p><code>{}</code></p>\n{}", markup_text(name.empty() ? "Schedules" : name),
                    markup_text(to_text(problem)), table(compared, legend));
    for (const Contestant &one : compared.schedules) {
        if (one.status != Status::refused) {
            html +=
                fmt::format("<details><summary>{}: tiling and loops</summary><pre>{}</pre></details>\n",
                            markup_text(one.name),
                            markup_text(one.plan.is_autoscheduled() ? one.autoschedule
                                                                    : explain(problem, one.plan, machine)));
        }
    }
    return html;
}

}  // namespace

std::string html_text(const Comparisons &all, std::string_view overview) {
    Legend legend;
    std::string sections(overview);
    for (const ComparedProblem &compared : all.problems) {
        sections += section(compared, all.machine, legend);
    }
    const std::string chart = roofline(all, legend);
    return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Tilewright: schedules compared</title>
<style>
{}</style>
<h1>Schedules compared</h1>
<p>{}. A longer bar is faster.</p>
{}<h2>Roofline</h2>
<p>Flops are those of the direct form, so Winograd can pass the flat roof. Tensors that stay in a cache can pass the sloping one.</p>
{}{}</html>
)",
                       report_files().front().text, markup_text(machine_text(all)), sections, legend.html(),
                       chart);
}

}  // namespace tilewright
