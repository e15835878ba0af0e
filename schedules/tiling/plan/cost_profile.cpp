#include "schedules/tiling/plan/cost_profile.h"

#include <array>

namespace tilewright {

std::span<const CostField> cost_fields() {
    static constexpr auto fields = std::to_array<CostField>({
        {"multiplies_per_cycle", &CostProfile::multiplies_per_cycle},
        {"multiply_latency_cycles", &CostProfile::multiply_latency_cycles},
        {"dot_latency_cycles", &CostProfile::dot_latency_cycles},
        {"l2_vector_cycles", &CostProfile::l2_vector_cycles},
        {"load_contention_cycles", &CostProfile::load_contention_cycles},
        {"masked_load_cycles", &CostProfile::masked_load_cycles},
        {"register_spill_factor", &CostProfile::register_spill_factor},
        {"depthwise_l1_share", &CostProfile::depthwise_l1_share},
        {"tile_entry_cycles", &CostProfile::tile_entry_cycles},
        {"stored_sum_cycles", &CostProfile::stored_sum_cycles},
        {"lane_sum_cycles", &CostProfile::lane_sum_cycles},
        {"tap_row_cycles", &CostProfile::tap_row_cycles},
        {"position_address_cycles", &CostProfile::position_address_cycles},
        {"row_address_share", &CostProfile::row_address_share},
        {"staged_vector_cycles", &CostProfile::staged_vector_cycles},
        {"staged_pixel_cycles", &CostProfile::staged_pixel_cycles},
        {"scattered_element_cycles", &CostProfile::scattered_element_cycles},
        {"transposed_vector_cycles", &CostProfile::transposed_vector_cycles},
        {"run_start_cycles", &CostProfile::run_start_cycles},
        {"border_tap_cycles", &CostProfile::border_tap_cycles},
        {"resident_weight_share", &CostProfile::resident_weight_share},
        {"shared_cache_bytes", &CostProfile::shared_cache_bytes},
        {"shared_cache_bytes_per_cycle", &CostProfile::shared_cache_bytes_per_cycle},
        {"refetched_bytes_per_cycle", &CostProfile::refetched_bytes_per_cycle},
        {"memory_bytes_per_cycle", &CostProfile::memory_bytes_per_cycle},
        {"memory_latency_cycles", &CostProfile::memory_latency_cycles},
        {"written_bytes_per_cycle", &CostProfile::written_bytes_per_cycle},
        {"cold_bytes_per_cycle", &CostProfile::cold_bytes_per_cycle},
        {"unhidden_work_share", &CostProfile::unhidden_work_share},
        {"unhidden_winograd_share", &CostProfile::unhidden_winograd_share},
        {"task_entry_cycles", &CostProfile::task_entry_cycles},
        {"straggling_tasks", &CostProfile::straggling_tasks},
        {"merged_rows_factor", &CostProfile::merged_rows_factor},
        {"transformed_vector_cycles", &CostProfile::transformed_vector_cycles},
        {"in_place_pass_cycles", &CostProfile::in_place_pass_cycles},
        {"transform_fetch_share", &CostProfile::transform_fetch_share},
        {"sum_transform_share", &CostProfile::sum_transform_share},
        {"result_traffic_factor", &CostProfile::result_traffic_factor},
        {"split_line_traffic_factor", &CostProfile::split_line_traffic_factor},
        {"guard_pixel_cycles", &CostProfile::guard_pixel_cycles},
        {"guard_vector_cycles", &CostProfile::guard_vector_cycles},
        {"guard_verdict_cycles", &CostProfile::guard_verdict_cycles},
        {"weight_spill_start", &CostProfile::weight_spill_start},
        {"weight_spill_span", &CostProfile::weight_spill_span},
        {"weight_traffic_factor", &CostProfile::weight_traffic_factor},
        {"l3_spill_start", &CostProfile::l3_spill_start},
        {"l3_spill_span", &CostProfile::l3_spill_span},
        {"largest_l3_bytes", &CostProfile::largest_l3_bytes},
        {"far_byte_cycles", &CostProfile::far_byte_cycles},
        {"scratch_spill_start", &CostProfile::scratch_spill_start},
        {"scratch_spill_span", &CostProfile::scratch_spill_span},
        {"passing_weight_share", &CostProfile::passing_weight_share},
        {"gradient_in_place_factor", &CostProfile::gradient_in_place_factor},
        {"gradient_masking_factor", &CostProfile::gradient_masking_factor},
        {"gradient_sum_cycles", &CostProfile::gradient_sum_cycles},
        {"gradient_staging_passes", &CostProfile::gradient_staging_passes},
        {"gradient_l2_share", &CostProfile::gradient_l2_share},
        {"gradient_memory_bytes_per_cycle", &CostProfile::gradient_memory_bytes_per_cycle},
        {"gradient_guard_cycles", &CostProfile::gradient_guard_cycles},
        {"gradient_winograd_factor", &CostProfile::gradient_winograd_factor},
    });
    static_assert(sizeof(CostProfile) == fields.size() * sizeof(double), "every number needs a name");
    return fields;
}

}  // namespace tilewright
