#include "schedules/tiling/plan/k_packing.h"

#include <bit>

#include "problem/dimensions.h"
#include "problem/layout.h"
#include "schedules/tiling/plan/pipelines.h"

namespace tilewright {
namespace {

constexpr uint64_t most_scanned_lanes = 64;
constexpr int64_t scanned_elements_per_task = 1 << 18;

}  // namespace

bool can_pack_k(const Convolution &problem) {
    // Dot products first scan the source from end to end, as it is stored. That would take in the gaps of a
    // run of channels, and miss what the input's steps make of it.
    if (problem.dtype != DataType::bf16 || !problem.packs_weights() || problem.fusion.input_within != 0 ||
        !problem.fusion.input_chain.empty()) {
        return false;
    }
    const Contraction product = make_contraction(problem);
    const bool rows_are_dense = problem.kind == Convolution::forward &&
                                problem.layout == Layout::channels_last && product.groups.is(1) &&
                                product.width.tap_step.is(1) && problem.fusion.upsampling.empty();
    return !product.has_dynamic_k() && (product.source_channels % 2 == 0 || rows_are_dense) &&
           !is_too_long_for_one_index(source_layout(problem).elements) &&
           !is_too_long_for_one_index(weight_layout(problem).elements);
}

bool has_lone_half(const Convolution &problem, const Contraction &product) {
    return product.width_in_k && product.width_in_k->taps * Dimensions(problem).source[1] % 2 != 0;
}

MagnitudeScan::MagnitudeScan(Size images, Size elements)
    : images(images),
      elements(elements),
      lanes(static_cast<int64_t>(
          std::bit_floor(std::clamp<uint64_t>(elements.least(), 1, most_scanned_lanes)))),
      parts(ceil_div(elements, scanned_elements_per_task)),
      vectors(ceil_div(elements, parts * lanes)),
      parts_per_task(greater(scanned_elements_per_task / elements, 1)) {}

}  // namespace tilewright
