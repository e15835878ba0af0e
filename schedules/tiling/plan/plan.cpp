#include "schedules/tiling/plan/plan.h"

namespace tilewright {
namespace {

std::string_view word_of(Algorithm algorithm) {
    return algorithm == Algorithm::winograd    ? "winograd"
           : algorithm == Algorithm::depthwise ? "depthwise"
                                               : "direct";
}

std::string_view algorithm_word(const ConvolutionPlan &plan) {
    return plan.arithmetic == bf16_dot_product ? "dot" : word_of(plan.algorithm);
}

std::string_view algorithm_word(const WeightGradientPlan &plan) {
    return word_of(plan.algorithm);
}

// Every other kind of plan has only one algorithm.
template <typename PlanKind>
std::string_view algorithm_word(const PlanKind & /*plan*/) {
    return PlanKind::word;
}

}  // namespace

std::string_view Plan::algorithm_name() const {
    return std::visit([](const auto &plan) { return algorithm_word(plan); }, *this);
}

bool Plan::has_fallback() const {
    const auto *convolution = std::get_if<ConvolutionPlan>(this);
    const Arithmetic arithmetic = convolution != nullptr ? convolution->arithmetic : f32_multiply_add;
    return arithmetic.flushes() || (is_winograd() && !arithmetic.is_exact());
}

bool Plan::is_winograd() const {
    return algorithm_name() == word_of(Algorithm::winograd);
}

bool Plan::is_autoscheduled() const {
    const auto *definition = std::get_if<DefinitionPlan>(this);
    return definition != nullptr && std::holds_alternative<AutoschedulerPlan>(definition->loops);
}

}  // namespace tilewright
