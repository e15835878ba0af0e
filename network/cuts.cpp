#include "network/cuts.h"

#include "network/nodes.h"
#include "problem/dynamic.h"

namespace tilewright::network {
namespace {

constexpr size_t most_cut_reads = TW_MOST_PORTS / 2;
constexpr size_t recurrent_state = 3;  // Among a recurrent op's inputs.

tw_move_kind move_for(PadMode mode) {
    return mode == PadMode::constant    ? TW_FILLED
           : mode == PadMode::replicate ? TW_REPLICATED
           : mode == PadMode::reflect   ? TW_REFLECTED
                                        : TW_SYMMETRIC;
}

// Each overload fills in how the node's inputs are read, and returns whether it can be cut. An op that has
// none is held whole.
class Cutter {
public:
    Cutter(const Graph &graph, Id id, int64_t axis) : graph_(graph), node_(graph[id]), axis_(axis) {}

    std::optional<Cut> cut() {
        const std::vector<Id> reads = node_.reads();
        cut_.axis = axis_;
        cut_.reads.resize(reads.size());
        cut_.move.rows = node_.shape[axis_];
        for (size_t i = node_.inputs.size(); i < reads.size(); ++i) {
            cut_.reads[i] = if_it_varies(reads[i]);
        }
        const bool is_cut =
            reads.size() <= most_cut_reads &&
            std::visit([&](const auto &operation) { return can_cut(operation); }, node_.operation);
        return is_cut ? std::optional(cut_) : std::nullopt;
    }

private:
    const Sizes &source_shape() const { return graph_[node_.inputs[0]].shape; }
    Size size(const int64_t &number) const { return node_.as<op::Kernel>()->get(number); }

    // For an operand that is broadcast.
    std::optional<Cut::Read> if_it_varies(Id operand) const {
        const int64_t axis = axis_ - (node_.rank() - graph_[operand].rank());
        return axis >= 0 && !graph_[operand].shape[axis].is(1) ? std::optional(Cut::Read{TW_IN_STEP, axis})
                                                               : std::nullopt;
    }

    bool reads(tw_role role, int64_t axis) {
        cut_.reads[0] = {role, axis};
        return true;
    }
    bool in_step() { return reads(TW_IN_STEP, axis_); }

    bool through(const Cut::Window &window, int64_t axis) {
        cut_.window = window;
        cut_.move.rows = canonical(source_shape()[axis] * cut_.move.repeats);
        return reads(TW_SOURCE, axis);
    }

    template <typename Other>
    static bool can_cut(const Other & /*other*/) {
        return false;
    }

    bool broadcasts() {
        cut_.reads[0] = if_it_varies(node_.inputs[0]);
        return true;
    }
    bool can_cut(const op::Elementwise & /*elementwise*/) { return broadcasts(); }
    bool can_cut(const op::Expand & /*expand*/) { return broadcasts(); }
    bool can_cut(const op::Cast & /*cast*/) { return in_step(); }
    bool can_cut(const op::Transpose &transpose) { return reads(TW_IN_STEP, transpose.order[axis_]); }

    bool can_cut(const op::SecondResult & /*result*/) {
        return graph_[node_.inputs[0]].problem<Reduce>() != nullptr && in_step();
    }

    bool can_cut(const op::Slice &slice) {
        if (slice.axis != axis_) {
            return in_step();
        }
        cut_.move.start = slice.start;
        cut_.move.step = slice.step;
        return slice.step > 0 && reads(TW_SOURCE, axis_);
    }

    bool can_cut(const op::Concat &concat) {
        cut_.move.kind = concat.axis == axis_ ? TW_JOINED : TW_FILLED;
        std::ranges::fill(cut_.reads, Cut::Read{concat.axis == axis_ ? TW_SOURCE : TW_IN_STEP, axis_});
        return true;
    }

    // With as many elements outside the two axes, a row of one is a whole number of the other's rows. The
    // extents may show that number, or else what lies inside them.
    bool can_cut(const op::Reshape & /*reshape*/) {
        const auto outside = [](const Sizes &shape, int64_t axis) {
            return product_of({shape.begin(), shape.begin() + axis});
        };
        const auto inside = [](const Sizes &shape, int64_t axis) {
            return product_of({shape.begin() + axis + 1, shape.end()});
        };
        const Sizes &from = source_shape();
        const Sizes &to = node_.shape;
        for (int64_t axis = 0; axis < std::ssize(from); ++axis) {
            if (from[axis].is(1) || !same(outside(from, axis), outside(to, axis_))) {
                continue;
            }
            const int64_t before = graph_.unknowns.typical(from[axis]);
            const int64_t after = graph_.unknowns.typical(to[axis_]);
            const int64_t merged = std::max<int64_t>(after / before, 1);
            const int64_t split = std::max<int64_t>(before / after, 1);
            if (same(from[axis] * merged, to[axis_] * split) ||
                same(inside(from, axis) * split, inside(to, axis_) * merged)) {
                return merged > 1  ? through({TW_SPREADING, merged, merged}, axis)
                       : split > 1 ? through({TW_SLIDING, split, split}, axis)
                                   : reads(TW_IN_STEP, axis);
            }
        }
        return false;
    }

    bool can_cut(const op::Kernel &kernel) {
        return !kernel.depends_on_found(graph_.unknowns) &&
               std::visit([&](const auto &op) { return can_cut(op); }, kernel.problem);
    }

    bool can_cut(const Convolution &op) {
        if (op.is_gradient() || op.fusion.moments || axis_ < 2) {
            return !op.is_gradient() && !op.fusion.moments && axis_ == 0 && in_step();
        }
        const int64_t index = axis_ - 2;
        const Size span = (size(op.weight[axis_]) - 1) * size(op.dilation[index]) + 1;
        const Size stride = size(op.stride[index]);
        const Size begin = size(op.padding[index].begin);
        const Size end = size(op.padding[index].end);
        const Size extra = op.is_transposed() ? size(op.output_padding[index]) : Size(0);
        const bool pads = may_be(begin) || may_be(end) || may_be(extra);
        if (!span.is_known() || !stride.is_known() || (pads && op.mode == PadMode::circular)) {
            return false;
        }
        cut_.move.repeats = op.fusion.upsampling_along(index);
        if (span == 1 && stride == 1 && !pads && cut_.move.repeats == 1) {
            return in_step();
        }
        // The kernel's plan will correct this. A volume is given room for any of Winograd's tiles, since the
        // best one's depth varies with the channels.
        cut_.tile_rows = span <= stride ? 1 : span != 3 || stride != 1 ? 4 : op.spatial_rank() < 3 ? 6 : 12;
        if (op.is_transposed()) {
            return begin.is_known() && end.is_known() && extra.is_known() &&
                   through({TW_SPREADING, span, stride, begin, end - extra}, axis_);
        }
        cut_.kernel_padding = {begin, end};
        if (op.mode == PadMode::constant || !pads) {
            return through({TW_SLIDING, span, stride, begin, end}, axis_);
        }
        // A band may lack the rows that its padding mirrors, so the move fetches those.
        through({TW_SLIDING, span, stride}, axis_);
        cut_.move.kind = move_for(op.mode);
        cut_.move.start = canonical(0 - begin);
        cut_.move.rows = canonical(cut_.move.rows + begin + end);
        return true;
    }

    bool can_cut(const Pool &op) {
        if (axis_ < 2 || op.windows[axis_ - 2] == tilewright::Window{}) {
            return in_step();
        }
        const tilewright::Window &window = op.windows[axis_ - 2];
        return through({op.ceil_mode ? TW_POOLING_UP : TW_POOLING, window.span(), window.stride,
                        window.padding_begin, window.padding_end},
                       axis_);
    }

    bool can_cut(const Pad &op) {
        const Size begin = size(op.padding[axis_].begin);
        if (op.is_gradient() || (begin.is(0) && size(op.padding[axis_].end).is(0))) {
            return !op.is_gradient() && in_step();
        }
        cut_.move.kind = move_for(op.mode);
        cut_.move.start = canonical(0 - begin);
        cut_.move.fill = op.value;
        return op.mode != PadMode::circular && reads(TW_SOURCE, axis_);
    }

    bool can_cut(const Elementwise &op) {
        const AxisMap &map = op.map[axis_];
        if (map.kind == MapKind::same || map.kind == MapKind::gather || map.crops()) {
            return map.kind == MapKind::same && in_step();
        }
        cut_.move.kind = map.kind == MapKind::nearest ? TW_NEAREST : TW_LINEAR;
        cut_.move.scale = size(map.scale);
        cut_.move.start = map.rounded ? Size(0) : size(map.offset);
        cut_.move.divisor = size(map.divisor);
        cut_.move.rounded = map.rounded;
        return reads(TW_SOURCE, axis_);
    }

    bool can_cut(const Reduce &op) { return std::ranges::count(op.axes, axis_) == 0 && in_step(); }
    bool can_cut(const Resample &op) { return op.axis != axis_ && in_step(); }

    bool can_cut(const Recurrent &op) {
        cut_.reads[recurrent_state] = {axis_ == 0 ? TW_IN_STEP : TW_STATE, 0};
        if (op.is_masked) {
            cut_.reads[node_.inputs.size() - 1] = {TW_IN_STEP, axis_};
        }
        return (axis_ == 0 || (axis_ == 1 && op.direction == Recurrent::forward)) && in_step();
    }

    // Along a batch axis, keys and values that do not vary are read whole.
    bool can_cut(const Attention & /*op*/) {
        bool are_aligned = axis_ < node_.rank() - 2;
        for (size_t i = 0; i < node_.inputs.size() && are_aligned; ++i) {
            cut_.reads[i] = if_it_varies(node_.inputs[i]);
            are_aligned = !cut_.reads[i] || same(graph_[node_.inputs[i]].shape[axis_], node_.shape[axis_]);
        }
        return are_aligned;
    }

    bool can_cut(const Take & /*op*/) {
        cut_.checks_rows = true;
        cut_.reads[1] = graph_[node_.inputs[1]].shape[axis_].is(1)
                            ? std::nullopt
                            : std::optional(Cut::Read{TW_IN_STEP, axis_});
        return axis_ == 1 || (axis_ == 0 && in_step());
    }

    bool can_cut(const CumSum & /*op*/) { return axis_ != 1 && in_step(); }

    const Graph &graph_;
    const Node &node_;
    int64_t axis_;
    Cut cut_;
};

// Changes a problem's numbers. A number's slot is its place among its key's, so all are given afresh.
class Renumbering {
public:
    explicit Renumbering(SizedProblem &sized) : sized_(sized) {
        for (const Number &number : numbers_of(sized.problem)) {
            values_[number.value] = sized.get(*number.value);
        }
    }

    Size &operator[](const int64_t &number) { return values_.at(&number); }

    void finish(const Unknowns &unknowns) {
        sized_.problem->dynamic.clear();
        sized_.sizes.clear();
        for (const Number &number : numbers_of(sized_.problem)) {
            sized_.set(*number.value, values_.at(number.value), unknowns);
        }
    }

private:
    SizedProblem &sized_;
    std::map<const int64_t *, Size> values_;
};

// A kernel keeps any padding that is always zero, since its plan can count on that.
void leave_padding_open(Convolution &op, const Cut &cut, Renumbering &numbers, const Unknowns &band) {
    const auto [begin, end] = cut.kernel_padding;
    const Padding &padding = op.padding[cut.axis - 2];
    if (may_be(begin) || may_be(at_most(cut.window.span, end))) {
        numbers[padding.begin] = band.band_padding().begin;
    }
    if (may_be(end)) {
        numbers[padding.end] = band.band_padding().end;
    }
}

// Takes from the op what the move does, and returns whether anything is left.
bool restate_for_band(op::Kernel &kernel, const Cut &cut, Size rows, const Unknowns &band) {
    Renumbering numbers(kernel);
    const auto set_rows = [&](size_t read, const Shape &shape) {
        if (cut.reads[read]) {
            numbers[shape[cut.axis]] = rows;
        }
    };
    set_rows(0, kernel.problem->input);
    bool is_left = true;
    if (auto *convolution = kernel.problem.as<Convolution>(); convolution != nullptr && cut.axis >= 2) {
        leave_padding_open(*convolution, cut, numbers, band);
        if (Shape &factors = convolution->fusion.upsampling; !factors.empty()) {
            factors[cut.axis - 2] = 1;
            factors.resize(std::ranges::max(factors) > 1 ? factors.size() : 0);
        }
    } else if (auto *pad = kernel.problem.as<Pad>()) {
        numbers[pad->padding[cut.axis].begin] = numbers[pad->padding[cut.axis].end] = 0;
        is_left = std::ranges::any_of(pad->padding, [&](const Padding &padding) {
            return may_be(numbers[padding.begin]) || may_be(numbers[padding.end]);
        });
    } else if (auto *elementwise = kernel.problem.as<Elementwise>()) {
        elementwise->map[cut.axis] = {};
    } else if (const auto *attention = kernel.problem.as<Attention>()) {
        set_rows(Attention::key_operand, attention->key);
        set_rows(Attention::value_operand, attention->value);
    } else if (const auto *take = kernel.problem.as<Take>()) {
        set_rows(1, take->indices);
    }
    numbers.finish(band);
    return is_left;
}

}  // namespace

bool Cut::has(tw_role role) const {
    return std::ranges::any_of(reads,
                               [&](const std::optional<Read> &read) { return read && read->role == role; });
}

std::optional<int64_t> Cut::axis_of(size_t read) const {
    const std::optional<Read> &own = reads[read];
    return own && own->role != TW_STATE ? std::optional(own->axis) : std::nullopt;
}

Size Cut::whole_source_rows() const {
    const Size moved_padding = kernel_padding.begin + kernel_padding.end - window.begin - window.end;
    return window.kind == TW_SLIDING ? canonical(move.rows - moved_padding) : move.rows;
}

int64_t Cut::source_rows_for(int64_t band_rows, const Unknowns &unknowns) const {
    const int64_t begin = unknowns.typical(kernel_padding.begin);
    const int64_t end = unknowns.typical(kernel_padding.end);
    const int64_t rows =
        window.kind == TW_SPREADING
            ? ceil_div(band_rows + int64_t{window.begin} + std::max<int64_t>(window.end, 0), window.stride)
            : std::max((band_rows - 1) * window.stride + window.span - begin - end, std::max(begin, end) + 1);
    return std::min(rows, unknowns.typical(whole_source_rows()));
}

std::optional<Cut> cut_of(const Graph &graph, Id id, int64_t axis) {
    const auto is_found = [&](Id tensor) { return graph.unknowns.stage(graph[tensor].shape) > 0; };
    const auto *slice = graph[id].as<op::Slice>();
    if (graph[id].shape[axis].is(1) || is_found(id) || std::ranges::any_of(graph[id].reads(), is_found) ||
        (slice != nullptr && graph.unknowns.stage(slice->start) > 0)) {
        return std::nullopt;
    }
    return Cutter(graph, id, axis).cut();
}

Size source_extent(const Node &node, const Cut &cut, const Unknowns &band) {
    const int64_t unit = node.is<op::Reshape>() && cut.window.kind == TW_SLIDING ? cut.window.stride : 1;
    return canonical(band.band_rows() / unit * unit);
}

Node in_band(Node node, const Cut &cut, Size rows, const Unknowns &band) {
    bool is_left = !node.is<op::Slice, op::Concat>() || !cut.has(TW_SOURCE);
    if (auto *kernel = node.as<op::Kernel>()) {
        is_left = restate_for_band(*kernel, cut, rows, band);
        rows = cut.has(TW_SOURCE) ? kernel->results().front().shape[cut.axis] : rows;
    } else if (node.is<op::Reshape>()) {
        rows =
            canonical(cut.window.kind == TW_SPREADING ? rows * cut.window.stride : rows / cut.window.stride);
    }
    node.shape[cut.axis] = rows;
    if (!is_left) {
        node.operation = op::Reshape{};
        node.inputs.resize(1);
    }
    return node;
}

}  // namespace tilewright::network
