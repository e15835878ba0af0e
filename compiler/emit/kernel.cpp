#include "compiler/emit/kernel.h"

#include "compiler/emit/halide_objects.h"
#include "problem/text.h"
#include "runtime/isa.h"
#include "schedules/tiling/cpu/passes.h"
#include "schedules/tiling/io/plan_json.h"
#include "support/digest.h"

namespace tilewright {

Target Variant::needed_target() const {
    const bool uses_dot_products = std::ranges::any_of(passes, [](const Plan &pass) {
        const auto *convolution = std::get_if<ConvolutionPlan>(&pass);
        return convolution != nullptr && convolution->arithmetic != f32_multiply_add;
    });
    const Isa plain = facts_of(target.isa).without_dots.value_or(target.isa);
    return uses_dot_products ? target : Target{plain, target.is_host, target.system};
}

std::string Variant::recipe(const Problem &problem) const {
    std::string plans;
    for (Plan unnamed : passes) {
        unnamed.schedule.clear();
        plans += to_json_text(unnamed);
    }
    return fmt::format("{}\n{}\n{}\n", to_text(problem), plans, halide_target_name(needed_target()));
}

std::vector<Variant::Pipeline> Variant::pipelines(const Problem &problem) const {
    constexpr std::array jobs = {"compute", "guard", "pack", "bias"};
    const std::string digest = digest_of(recipe(problem));
    std::vector<Pipeline> all;
    for (const KernelPipeline &pipeline : pipelines_of(problem, passes)) {
        all.push_back({pipeline, fmt::format("tw_{}_{}_{}", jobs.at(pipeline.job), digest, pipeline.pass)});
    }
    return all;
}

Kernel::Kernel(std::string name, Problem problem, std::vector<Variant> variants)
    : name(std::move(name)), problem(std::move(problem)), variants(std::move(variants)) {
    for (Variant &variant : this->variants) {
        if (variant.passes.empty()) {
            variant.passes = passes_of(this->problem, variant.plan, variant.target.machine());
        }
    }
}

Kernel::Kernel(std::string name, Problem problem, Plan plan)
    : Kernel(std::move(name), std::move(problem), std::vector{Variant{std::move(plan)}}) {}

std::string Kernel::recipe() const {
    std::string text;
    for (const Variant &variant : variants) {
        text += variant.recipe(problem);
    }
    return text;
}

const Plan &Kernel::plan() const {
    const auto runs_here = [](const Variant &variant) {
        return tw_level_includes(tw_usable_level(), facts_of(variant.needed_target().isa).level);
    };
    return std::find_if(variants.begin(), variants.end() - 1, runs_here)->plan;
}

}  // namespace tilewright
