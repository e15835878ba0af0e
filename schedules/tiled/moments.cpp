#include "schedules/tiled/moments.h"

#include "generators/ieee.h"
#include "generators/reduce.h"
#include "schedules/tiled/patches.h"

namespace tilewright {
namespace {

using Halide::Expr;
using Halide::Tuple;

// The result's elements along one axis that belong to some of a patch's positions.
struct BoxSide {
    Size most;
    Expr first, count;

    BoxSide(const ProductAxis &axis, const Expr &first_position, Size positions)
        : most(positions * axis.outputs * axis.result_step) {
        const Expr start = first_position * i32(axis.outputs * axis.result_step) - i32(axis.result_shift);
        first = clamp(start, 0, i32(axis.result_extent) - 1);
        count = max(min(start + i32(most), i32(axis.result_extent)) - max(start, 0), 0);
    }
};

struct PatchBox {
    Expr plane;
    BoxSide depth, height, width;

    PatchBox(const Geometry &g, const Expr &in_patch, const Position &origin)
        : plane(min(origin.plane + in_patch, i32(g.product.planes()) - 1)),
          depth(g.product.depth, plane % i32(g.product.depth.positions), 1),
          height(g.product.height, origin.row, g.patch.rows),
          width(g.product.width, origin.column, g.patch.columns) {}

    Expr count() const { return depth.count * height.count * width.count; }
};

}  // namespace

MomentStages define_moments(const Moments &wanted, const Geometry &g, const ReadElement &result) {
    Reduce reduce;
    reduce.kind = Reduce::moments;
    reduce.epsilon = wanted.epsilon;
    const ReduceDefinition definition = definition_of(reduce);
    const Fold &fold = definition.fold;
    const Contraction &product = g.product;
    const auto state_of = [](const Halide::FuncRef &call) { return FoldState{call[0], call[1]}; };
    MomentStages s;

    // A box's centre is its first element. A patch's planes past the last repeat that one, and are never
    // read.
    const PatchBox box(g, s.plane, patch_origin(g, s.patch));
    const auto element = [&](const Expr &z, const Expr &y, const Expr &x) {
        return result({box.plane / i32(product.depth.positions), s.channel, box.depth.first + z,
                       box.height.first + y, box.width.first + x});
    };
    Halide::RDom &r = s.elements = Halide::RDom(
        {{0, i32(box.width.most)}, {0, i32(box.height.most)}, {0, i32(box.depth.most)}}, "element");
    r.where(r.x < box.width.count);
    r.where(r.y < box.height.count);
    r.where(r.z < box.depth.count);
    const std::vector<Halide::Var> in_box = {s.channel, s.plane, s.patch};
    s.running(in_box) = Tuple(fold.empty);
    s.running(in_box) = Tuple(fold.combine(state_of(s.running(in_box)),
                                           fold.of_element(element(r.z, r.y, r.x), element(0, 0, 0), 0)));
    s.boxes(in_box) = Tuple(s.running(in_box)[0], s.running(in_box)[1], element(0, 0, 0));

    // A channel's centre is that of its first box, and a group's that of its first channel.
    const Expr plane_patches = i32(g.patches.rows * g.patches.columns);
    const auto place_of = [&](const Expr &in_plane, const Expr &depth) {
        const Expr plane = s.image * i32(product.depth.positions) + depth;
        return std::pair(plane % i32(g.patch.planes), plane / i32(g.patch.planes) * plane_patches + in_plane);
    };
    const auto centre_of = [&](const Expr &channel) -> Expr {
        const auto [plane, patch] = place_of(0, 0);
        return s.boxes(channel, plane, patch)[2];
    };
    s.parts = Halide::RDom({{0, plane_patches}, {0, i32(product.depth.positions)}}, "part");
    const auto [plane, patch] = place_of(s.parts.x, s.parts.y);
    const Halide::FuncRef part = s.boxes(s.channel, plane, patch);
    s.channels(s.channel, s.image) = Tuple(fold.empty);
    s.channels(s.channel, s.image) =
        Tuple(fold.combine(state_of(s.channels(s.channel, s.image)),
                           moments_about(centre_of(s.channel), state_of(part), part[2],
                                         PatchBox(g, plane, patch_origin(g, patch)).count())));

    const int members = i32(int64_t{product.groups * product.result_channels} / wanted.groups);
    const Expr positions =
        i32(product.depth.result_extent * product.height.result_extent * product.width.result_extent);
    const Halide::Var group("group");
    const Halide::RDom member(0, members, "member");
    const Expr channel = group * members + member;
    s.groups(group, s.image) = Tuple(fold.empty);
    s.groups(group, s.image) =
        Tuple(fold.combine(state_of(s.groups(group, s.image)),
                           moments_about(centre_of(group * members), state_of(s.channels(channel, s.image)),
                                         centre_of(channel), positions)));

    const Halide::Var which("which");
    const Expr own_group = s.channel / members;
    const FoldState finished = definition.finish(state_of(s.groups(own_group, s.image)),
                                                 centre_of(own_group * members), positions * members);
    s.moments(s.channel, s.image, which) = ieee::choose(which == 0, finished[0], finished[1]);
    return s;
}

// Dilated Winograd tiles interleave, phases in N and groups give a task channels of several kinds, and dot
// products wait for a scan of the whole source.
bool tasks_fill_their_boxes(const Geometry &g) {
    const Contraction &product = g.product;
    return (product.depth.spacing * product.height.spacing * product.width.spacing).is(1) &&
           product.phases_in_n == 1 && product.sets.is(1) && !g.packs_k();
}

//   parallel for task: a patch and a range of channels   the convolution's own loop, if tasks fill their
//   boxes
//     for plane, for vector of channels:
//       for element of the box: add it to the sums       in registers
//   for image, for vector of channels, for box: add its sums to the channels'
//   for image, for group: add up its channels
void schedule(MomentStages &s, const Geometry &g, const Halide::Target &target) {
    const Halide::TailStrategy guard = Halide::TailStrategy::GuardWithIf;
    const int64_t channels = g.product.groups * g.product.result_channels;
    const int lanes = i32(std::min<int64_t>(target.natural_vector_size<float>(), channels));
    const Halide::Var task("task");
    const Halide::Var range("range");
    const Halide::Var vector("vector");
    s.boxes.compute_root()
        .bound(s.channel, 0, i32(channels))
        .bound(s.plane, 0, i32(g.patch.planes))
        .bound(s.patch, 0, i32(g.patches.positions()))
        .split(s.channel, range, s.channel,
               i32(tasks_fill_their_boxes(g) ? g.n_tiles_per_task() * g.plan.tile.n
                                             : Size(round_up(channels, lanes))),
               guard)
        .split(s.channel, vector, s.channel, lanes, guard)
        .reorder(s.channel, vector, s.plane, s.patch, range)
        .fuse(s.patch, range, task)
        .vectorize(s.channel)
        .parallel(task)
        .never_partition_all();
    s.running.compute_at(s.boxes, vector)
        .bound_storage(s.channel, lanes)
        .vectorize(s.channel, lanes, guard)
        .never_partition_all();
    s.running.update()
        .split(s.channel, vector, s.channel, lanes, guard)
        .reorder(s.channel, s.elements.x, s.elements.y, s.elements.z, vector)
        .vectorize(s.channel)
        .never_partition_all();

    s.channels.compute_root();
    s.channels.update()
        .split(s.channel, vector, s.channel, lanes, guard)
        .reorder(s.channel, s.parts.x, s.parts.y, vector)
        .vectorize(s.channel)
        .never_partition_all();
    s.groups.compute_root();
}

}  // namespace tilewright
