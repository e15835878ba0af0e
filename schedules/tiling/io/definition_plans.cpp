#include "schedules/tiling/io/definition_plans.h"

#include <fmt/ranges.h>

#include "problem/validate.h"

namespace tilewright {
namespace {

using DefinitionLoops = decltype(DefinitionPlan::loops);

// These are in the order of the variant's alternatives.
constexpr auto loops_words =
    std::to_array<Spelling<size_t>>({{"naive", 0}, {"plain", 1}, {"plain_pad", 2}, {"autoscheduled", 3}});

// Each of these calls `visit` with every field's name in a file, and a reference to its value.
void visit_loop_fields(NaivePlan & /*plan*/, auto /*visit*/) {}

void visit_loop_fields(PlainPlan &plan, auto visit) {
    visit("task", plan.task);
    visit("panel", plan.panel);
    visit("block", plan.block);
    visit("order", plan.order);
    visit("tile", plan.tile);
    visit("lane_axis", plan.lane_axis);
    visit("lanes", plan.lanes);
    visit("block_k", plan.block_k);
    visit("weight_k", plan.weight_k);
    visit("source_k", plan.source_k);
    visit("source_staging", plan.source_staging);
    visit("weight_staging", plan.weight_staging);
    visit("source_is_planar", plan.source_is_planar);
    visit("unrolled_terms", plan.unrolled_terms);
}

void visit_loop_fields(PlainPadPlan &plan, auto visit) {
    visit("rows_per_task", plan.rows_per_task);
    visit("lanes", plan.lanes);
}

void visit_loop_fields(AutoschedulerPlan &plan, auto visit) {
    visit("name", plan.name);
    visit("cores", plan.cores);
}

struct LoopFieldWriter {
    Json &json;

    void operator()(const char *key, const auto &value) const { json[key] = value; }
    void operator()(const char *key, Order order) const { json[key] = word_for(order, order_words); }
    void operator()(const char *key, Staging staging) const { json[key] = word_for(staging, staging_words); }
};

// It takes each field out of `unread`.
struct LoopFieldReader {
    Json &unread;

    Json take(const char *key) const {
        Json value = field_of(unread, key);
        unread.erase(key);
        return value;
    }
    std::string word(const char *key) const { return read_string(take(key), key); }

    void operator()(const char *key, int64_t &size) const {
        size = read_integer(take(key), key, 0, max_axis_extent);
    }
    void operator()(const char *key, Order &order) const { order = value_for(word(key), order_words, key); }
    void operator()(const char *key, Staging &staging) const {
        staging = value_for(word(key), staging_words, key);
    }
    void operator()(const char *key, bool &flag) const {
        const Json value = take(key);
        if (!value.is_boolean()) {
            refuse("{}: must be true or false", key);
        }
        flag = value.get<bool>();
    }
    void operator()(const char *key, Shape &box) const {
        for (const Json &side : take(key)) {
            box.push_back(read_integer(side, key, 1, max_axis_extent));
        }
    }
};

template <typename Kind>
DefinitionLoops read_loops(const LoopFieldReader &reader) {
    Kind plan;
    visit_loop_fields(plan, reader);
    return plan;
}

std::string labelled(std::string_view label, std::string_view text) {
    return fmt::format("  {:<12}{}\n", label, text);
}

std::string loops_text(const Problem &problem, const PlainPlan &plan) {
    std::vector<std::string_view> axes = {"x", "y", "z"};
    axes.resize(problem.spatial_rank());
    const bool sums_positions = problem.is_weight_gradient();
    axes.insert(axes.end(), {sums_positions ? "i" : "c", sums_positions ? "c" : "n"});
    const auto box = [&](const Shape &sides) {
        std::vector<std::string> named;
        named.reserve(sides.size());
        for (size_t axis = 0; axis < sides.size(); ++axis) {
            named.push_back(fmt::format("{} {}", axes[axis], sides[axis]));
        }
        return fmt::to_string(fmt::join(named, ", "));
    };
    const std::string_view unit = sums_positions ? "along the outermost spatial axis" : "channels";
    const auto staged = [&](Staging staging, int64_t k) {
        constexpr std::array how = {"read in place", "staged once for each panel", "staged in each block",
                                    "staged for each column of tiles"};
        return how.at(static_cast<size_t>(staging)) +
               (staging == Staging::each_k_panel ? fmt::format(", {} {} at a time", k, unit) : "");
    };
    return "\nlevels\n" + labelled("task", box(plan.task)) + labelled("panel", box(plan.panel)) +
           labelled("block", fmt::format("{}; in steps of {} {}", box(plan.block), plan.block_k, unit)) +
           labelled("tile",
                    fmt::format("{}; {} lanes along {}", box(plan.tile), plan.lanes, axes[plan.lane_axis])) +
           "\noperands\n" + labelled("source", staged(plan.source_staging, plan.source_k)) +
           labelled(sums_positions ? "gradient" : "weights", staged(plan.weight_staging, plan.weight_k));
}

std::string loops_text(const Problem & /*problem*/, const PlainPadPlan &plan) {
    return labelled("loops", fmt::format("{} to a task, in vectors of {}", counted(plan.rows_per_task, "row"),
                                         plan.lanes));
}

std::string loops_text(const Problem &problem, const NaivePlan & /*plan*/) {
    return labelled("loops", fmt::format("{} one element at a time, with a plane to each task",
                                         problem.is_pad() ? "copy or add" : "multiply and add"));
}

std::string loops_text(const Problem & /*problem*/, const AutoschedulerPlan &plan) {
    return labelled("loops", "chosen by " + plan.name);
}

}  // namespace

Json definition_to_json(const DefinitionPlan &plan) {
    Json json = {{"loops", word_for(plan.loops.index(), loops_words)}};
    std::visit([&](auto loops) { visit_loop_fields(loops, LoopFieldWriter{json}); }, plan.loops);
    return json;
}

DefinitionPlan definition_from_json(const Json &json) {
    Json unread = json;
    const LoopFieldReader reader{unread};
    constexpr std::array readers = {read_loops<NaivePlan>, read_loops<PlainPlan>, read_loops<PlainPadPlan>};
    const size_t kind = value_for(reader.word("loops"), loops_words, "loops");
    if (kind >= readers.size()) {
        refuse("a file cannot name an autoscheduler; give its name to --schedule");
    }
    const DefinitionPlan plan = {readers.at(kind)(reader)};
    if (!unread.empty()) {
        refuse("unknown field 'definition.{}'", excerpt(unread.begin().key()));
    }
    return plan;
}

std::string explain_definition(const Problem &problem, const DefinitionPlan &plan) {
    return std::visit([&](const auto &loops) { return loops_text(problem, loops); }, plan.loops);
}

}  // namespace tilewright
