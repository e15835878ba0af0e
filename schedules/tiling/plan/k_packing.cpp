#include "schedules/tiling/plan/k_packing.h"

#include "problem/dimensions.h"
#include "problem/layout.h"
#include "schedules/tiling/plan/cutting.h"
#include "schedules/tiling/plan/pipelines.h"

namespace tilewright {
namespace {

constexpr int64_t most_scanned_lanes = 64;
constexpr int64_t scanned_elements_per_task = 1 << 18;

}  // namespace

bool has_dense_window_rows(const Convolution &problem) {
    const Contraction product = make_contraction(problem);
    return problem.kind == Convolution::forward && problem.layout == Layout::channels_last &&
           product.groups.is(1) && product.width.tap_step.is(1) && !product.has_dynamic_k() &&
           problem.fusion.upsampling.empty() && problem.fusion.input_within == 0;
}

bool can_pack_bf16(const Convolution &problem) {
    // Dot products first scan the source from end to end, as it is stored. That would take in the gaps of a
    // run of channels, and miss what the input's steps make of it.
    if (problem.dtype != DataType::bf16 || !problem.packs_weights() || problem.fusion.input_within != 0 ||
        !problem.fusion.input_chain.empty()) {
        return false;
    }
    const Contraction product = make_contraction(problem);
    return !product.has_dynamic_k() && (product.source_channels % 2 == 0 || has_dense_window_rows(problem)) &&
           !is_too_long_for_one_index(source_layout(problem).elements) &&
           !is_too_long_for_one_index(weight_layout(problem).elements);
}

bool weights_fit_bytes(const Convolution &problem) {
    return problem.quantisation.least_weight() >= INT8_MIN && problem.quantisation.most_weight() <= INT8_MAX;
}

bool pairs_fit_16_bits(const Convolution &problem) {
    return 2 * problem.quantisation.largest_weight() * UINT8_MAX <= INT16_MAX;
}

bool sums_fit_f32(const Convolution &problem) {
    constexpr int64_t largest_whole_f32 = 1 << 24;
    const Contraction product = make_contraction(problem);
    const Size terms = product.source_channels * product.depth.taps * product.window_taps();
    const int64_t weight = problem.quantisation.largest_weight();
    return terms.is_known() && int64_t{terms} <= largest_whole_f32 / (weight * UINT8_MAX);
}

MagnitudeScan::MagnitudeScan(Size images, Size elements)
    : images(images),
      elements(elements),
      lanes(widest_vector(elements, most_scanned_lanes)),
      parts(ceil_div(elements, scanned_elements_per_task)),
      vectors(ceil_div(elements, parts * lanes)),
      parts_per_task(greater(scanned_elements_per_task / elements, 1)) {}

}  // namespace tilewright
