#include "schedules/tiled/guard.h"

#include "schedules/tiling/plan/winograd.h"

namespace tilewright {

using Halide::Expr;
using Halide::Func;

// Tasks have nothing to write to but the result, so a function of runtime/call.h sets the flag.
Expr raise_flag(const Halide::Parameter &flag, const Expr &is_raised) {
    using Halide::Internal::Call;
    const Expr buffer =
        Halide::Internal::Variable::make(Halide::type_of<halide_buffer_t *>(), flag.name() + ".buffer", flag);
    return Call::make(Halide::Int(32), "tw_raise_flag", {buffer, Halide::cast<int>(is_raised)}, Call::Extern);
}

GuardStages define_guard(const Convolution &problem, const Geometry &geometry, const Halide::Target &target,
                         const ReadElement &read, const SafeRange &range, const Halide::Parameter &rejected) {
    GuardStages guard = {define_magnitudes(problem, geometry, target, read)};
    const MagnitudeStages &s = guard.magnitudes;

    // Even a zero window is rejected in a tile that is out of range, since zero times its sum may be NaN.
    const Expr tile = s.tiles(s.output, s.row, s.phase, s.set, s.patch);
    const auto least_share = static_cast<float>(1 / most_tile_ratio(geometry.product));
    const Expr least_window =
        max(Halide::reinterpret<int>(Halide::reinterpret<float>(tile) * least_share), range.least);
    guard.verdicts(s.output_index()) = select(!s.is_stored, unstored_factor,           //
                                              tile > range.greatest, rejected_factor,  //
                                              s.window >= least_window, kept_factor,   //
                                              s.window == 0, 0,                        //
                                              rejected_factor);

    constexpr int trusted_bit = 1;
    constexpr int rejected_bit = 2;
    const GuardGeometry sizes(geometry);
    const int lanes = i32(sizes.output_lanes);
    const int phases = i32(geometry.phases_per_block());
    const Halide::RDom r({{0, i32(ceil_div(sizes.row_outputs, lanes))},
                          {0, i32(geometry.plan.transform.rows)},
                          {0, i32(geometry.plan.transform.planes)},
                          {0, i32(geometry.patch.planes * geometry.patch.rows)},
                          {0, phases}},
                         "tallied");
    const Expr output = min(r[0] * lanes, i32(sizes.row_outputs) - lanes) + s.lane;
    const Expr verdict = guard.verdicts(output, r[1], r[2], r[3], s.phase * phases + r[4], s.set, s.patch);
    const std::vector<Halide::Var> lane = {s.lane, s.phase, s.set, s.patch};
    guard.tally(lane) = 0;
    guard.tally(lane) = guard.tally(lane) | select(verdict == rejected_factor, rejected_bit,
                                                   verdict == unstored_factor, 0, trusted_bit);

    Expr given = 0;
    for (int index = 0; index < lanes; ++index) {
        given = given | guard.tally(index, s.phase, s.set, s.patch);
    }
    guard.trusts_any(s.phase, s.set, s.patch) =
        (given & trusted_bit) + raise_flag(rejected, given >= rejected_bit);
    for (const Func &flag : {guard.transforms, guard.multiplies}) {
        flag(s.phase, s.set, s.patch) = guard.trusts_any(s.phase / phases, s.set, s.patch);
    }
    return guard;
}

//   find the magnitudes, and from them the verdicts
//   for output: tally its verdict   in the lanes of a register
//   for row of the panel: if any output is trusted, transform the row
//   for point: if any output is trusted, multiply
void schedule(GuardStages &guard, const Geometry &geometry, const GuardLevels &levels) {
    MagnitudeStages &s = guard.magnitudes;
    schedule(s, guard.verdicts, geometry, levels.phase, levels.task);
    guard.trusts_any.compute_at(levels.phase);
    guard.transforms.compute_at(levels.panel_row);
    guard.multiplies.compute_at(levels.point);
    for (Func flag : {guard.trusts_any, guard.transforms, guard.multiplies}) {
        flag.bound_extent(s.phase, 1).bound_extent(s.set, 1).bound_extent(s.patch, 1);
    }
    guard.tally.compute_at(guard.trusts_any, s.phase).vectorize(s.lane);
    guard.tally.update().vectorize(s.lane).never_partition_all();
}

}  // namespace tilewright
