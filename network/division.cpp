#include "network/division.h"

#include "network/nodes.h"

namespace tilewright::network {
namespace {

bool reads_neighbours(const Node &node) {
    return node.problem<Convolution>() != nullptr || node.problem<Pool>() != nullptr ||
           node.problem<Recurrent>() != nullptr || node.is_resampling();
}

// The axes that a layer's windows run along, from the outermost. A resize may have its channels last.
Shape spatial_axes(const Node &node) {
    if (node.problem<Recurrent>() != nullptr) {
        return {1};
    }
    const auto *resize = node.problem<Elementwise>();
    const int64_t first = node.rank() < 3                                                ? 0
                          : resize != nullptr && resize->map[1].kind >= MapKind::nearest ? 1
                                                                                         : 2;
    Shape axes = natural_order(node.rank());
    axes.erase(axes.begin(), axes.begin() + first);
    return axes;
}

class SpanFinder {
public:
    SpanFinder(const Graph &graph, CutAxis choice)
        : graph_(graph),
          choice_(choice),
          wanted_(graph.size()),
          division_{std::vector<std::optional<Cut>>(graph.size()), std::vector<int>(graph.size())} {
        for (const Node &node : graph.nodes) {
            largest_ = std::max(largest_, elements_of(node));
            cuts_batch_ &= !reads_neighbours(node) ||
                           std::ranges::none_of(spatial_axes(node),
                                                [&](int64_t axis) { return may_cut(node.shape[axis]); });
        }
    }

    Division run() {
        find_wanted_axes();
        std::vector<bool> is_from_input(graph_.size());
        for (Id id = 0; id < graph_.size(); ++id) {
            const Node &node = graph_[id];
            is_from_input[id] = node.is<op::Input>() || std::ranges::any_of(node.reads(), [&](Id read) {
                                    return bool{is_from_input[read]};
                                });
            division_.cuts[id] = following_cut(id);
            // A view of a whole tensor costs nothing as it is. An expanded one would have to be stored.
            const std::optional<int64_t> axis = wanted_[id];
            if (!division_.cuts[id] && !node.is<op::Transpose, op::Reshape, op::SecondResult>() && axis &&
                (is_from_input[id] || node.is<op::Expand>())) {
                division_.cuts[id] = allowed_cut(id, *axis);
            }
        }
        give_earliest_phases();
        delay_spans();
        return std::move(division_);
    }

private:
    bool may_cut(Size extent) const {
        return extent.is_known() ? choice_ != CutAxis::outermost_run_time && extent > 1 : true;
    }
    int64_t elements_of(const Node &node) const { return graph_.unknowns.typical(product_of(node.shape)); }

    std::optional<Cut> allowed_cut(Id id, int64_t axis) const {
        return may_cut(graph_[id].shape[axis]) ? cut_of(graph_, id, axis) : std::nullopt;
    }

    // The outermost spatial axis that may be cut. The batch serves if no layer has one.
    std::optional<int64_t> own_axis(const Node &node) const {
        Shape axes = spatial_axes(node);
        if (node.rank() > 0 && (cuts_batch_ || choice_ == CutAxis::batch)) {
            axes.insert(choice_ == CutAxis::batch ? axes.begin() : axes.end(), 0);
        }
        const auto found =
            std::ranges::find_if(axes, [&](int64_t axis) { return may_cut(node.shape[axis]); });
        return found != axes.end() ? std::optional(*found) : std::nullopt;
    }

    // A layer with windows wants its own axis, and so does a large tensor that leads to none. Others serve
    // their readers.
    void find_wanted_axes() {
        constexpr int64_t least_share = 16;
        for (Id id = graph_.size() - 1; id >= 0; --id) {
            const Node &node = graph_[id];
            const std::vector<Id> reads = node.reads();
            const auto is_large = [&](Id tensor) {
                return elements_of(graph_[tensor]) >= largest_ / least_share;
            };
            if (reads_neighbours(node) ||
                (!wanted_[id] && (is_large(id) || std::ranges::any_of(reads, is_large)))) {
                wanted_[id] = own_axis(node);
            }
            const std::optional<int64_t> axis = wanted_[id];
            const std::optional<Cut> cut = axis ? allowed_cut(id, *axis) : std::nullopt;
            for (size_t i = 0; cut && i < reads.size(); ++i) {
                if (const std::optional<int64_t> along = cut->axis_of(i)) {
                    wanted_[reads[i]] = along;
                }
            }
        }
    }

    // Whether a node that is cut so can take this one of its reads band by band, as that is made.
    bool follows(const Cut &cut, size_t read, Id tensor) const {
        const std::optional<Cut> &before = division_.cuts[tensor];
        return before && cut.axis_of(read) == before->axis;
    }

    std::optional<Cut> following_cut(Id id) const {
        const std::vector<Id> reads = graph_[id].reads();
        for (size_t read = 0; read < reads.size(); ++read) {
            for (int64_t axis = 0; division_.cuts[reads[read]] && axis < graph_[id].rank(); ++axis) {
                if (std::optional<Cut> cut = allowed_cut(id, axis); cut && follows(*cut, read, reads[read])) {
                    return cut;
                }
            }
        }
        return std::nullopt;
    }

    // How many phases a node must come after one of its reads.
    int gap(Id id, size_t read, Id tensor) const {
        const std::optional<Cut> &cut = division_.cuts[id];
        const bool is_cut_too = division_.cuts[tensor].has_value();
        return cut.has_value() != is_cut_too ? 1 : !cut || follows(*cut, read, tensor) ? 0 : 2;
    }

    // Any later node may have a size that a finding gives.
    void give_earliest_phases() {
        int last_finding = 0;
        for (Id id = 0; id < graph_.size(); ++id) {
            const Node &node = graph_[id];
            const std::vector<Id> reads = node.reads();
            int &phase = division_.phases[id];
            phase = node.is<op::SecondResult, op::Input>() ? 0 : last_finding + (division_.cuts[id] ? 1 : 0);
            for (size_t read = 0; read < reads.size(); ++read) {
                phase = std::max(phase, division_.phases[reads[read]] + gap(id, read, reads[read]));
            }
            last_finding = node.is<op::Finding>() ? phase : last_finding;
        }
    }

    // A tensor that only a later span reads is made in that one, and so is never whole.
    void delay_spans() {
        std::vector<int> latest(graph_.size(), INT32_MAX);
        for (const Port &output : graph_.outputs) {
            latest[output.id] = division_.phases[output.id];
        }
        for (Id id = graph_.size() - 1; id >= 0; --id) {
            const std::vector<Id> reads = graph_[id].reads();
            if (division_.cuts[id] && latest[id] != INT32_MAX) {
                division_.phases[id] = latest[id];
            }
            for (size_t read = 0; read < reads.size(); ++read) {
                latest[reads[read]] =
                    std::min(latest[reads[read]], division_.phases[id] - gap(id, read, reads[read]));
            }
        }
        for (Id id = 0; id < graph_.size(); ++id) {
            if (graph_[id].is<op::SecondResult>()) {
                division_.phases[id] = division_.phases[graph_[id].inputs[0]];
            }
        }
    }

    const Graph &graph_;
    CutAxis choice_;
    bool cuts_batch_ = true;
    int64_t largest_ = 0;
    std::vector<std::optional<int64_t>> wanted_;
    Division division_;
};

std::set<int64_t> fields_in(Size size) {
    std::set<int64_t> fields;
    if (!size.is_known()) {
        substituted(size, [&](int64_t field) { return Unknowns::size(*fields.insert(field).first); });
    }
    return fields;
}

// The field, and those that a rule ties to it and that may be equal to it, as another input's length is.
Shape equal_fields(const Unknowns &unknowns, int64_t field) {
    const Shape &typical = unknowns.typical_values();
    std::set<int64_t> fields = {field};
    for (size_t before = 0; before != fields.size();) {
        before = fields.size();
        for (const ShapeRule &rule : unknowns.rules()) {
            const Formula *formula = rule.holds.formula();
            if (formula == nullptr || formula->op != Size::Op::equal) {
                continue;
            }
            const std::set<int64_t> left = fields_in(formula->operands[0]);
            const std::set<int64_t> right = fields_in(formula->operands[1]);
            if (left.size() != 1 || right.size() != 1) {
                continue;
            }
            const int64_t a = *left.begin();
            const int64_t b = *right.begin();
            if ((fields.contains(a) || fields.contains(b)) && typical[a] == typical[b]) {
                fields.insert({a, b});
            }
        }
    }
    return {fields.begin(), fields.end()};
}

// Time is the run-time axis that the most windows run along. Of equals, the batch comes last.
Shape time_fields_of(const Graph &graph) {
    Division best;
    int64_t most = -1;
    for (const Port &input : graph.inputs) {
        const Sizes &shape = graph[input.id].shape;
        for (size_t i = 1; i <= shape.size(); ++i) {
            const std::optional<int64_t> field = Unknowns::index_of(shape[i % shape.size()]);
            const Division tried = {{}, {}, field ? equal_fields(graph.unknowns, *field) : Shape{}};
            const int64_t windows = std::ranges::count_if(graph.nodes, [&](const Node &node) {
                return reads_neighbours(node) && std::ranges::any_of(spatial_axes(node), [&](int64_t axis) {
                           return tried.depends_on_time(node.shape[axis]);
                       });
            });
            if (field && windows > most) {
                best = tried;
                most = windows;
            }
        }
    }
    if (!best.is_stream()) {
        refuse("it cannot stream: no input has a run-time axis for time; give one, as in --input x=1x1x?");
    }
    return best.time_fields;
}

std::optional<int64_t> time_axis(const Division &division, const Node &node) {
    Shape axes = natural_order(node.rank());
    std::erase_if(axes, [&](int64_t axis) { return !division.depends_on_time(node.shape[axis]); });
    if (axes.size() > 1) {
        refuse_stream(node, "has two axes that grow with time");
    }
    return axes.empty() ? std::nullopt : std::optional(axes.front());
}

// An exporter may state a fixed scale as the quotient of two lengths.
void settle_resize(const Unknowns &unknowns, Cut::Move &move) {
    const Shape numbers = unknowns.typical({move.scale, move.start, move.divisor});
    const int64_t common = std::gcd(std::gcd(numbers[0], numbers[1]), numbers[2]);
    if (same(move.scale * numbers[2], move.divisor * numbers[0]) &&
        same(move.start * numbers[2], move.divisor * numbers[1])) {
        move.scale = numbers[0] / common;
        move.start = numbers[1] / common;
        move.divisor = numbers[2] / common;
    }
}

// Whether the rows that have come are enough to say what the cut reads.
bool is_blind_to_length(const Cut &cut, Size source_rows) {
    using enum RoundedCoordinate::Rule;
    const Cut::Move &move = cut.move;
    const bool mirrors = move.kind == TW_REFLECTED || move.kind == TW_SYMMETRIC;
    const Size mirrored_rows =
        mirrors ? canonical(move.rows + move.start - source_rows * move.repeats) : Size(0);
    return std::ranges::all_of(
               Sizes{cut.window.begin, cut.window.end, move.start, move.scale, move.divisor, mirrored_rows},
               &Size::is_known) &&
           (!move.rounded ||
            (move.rounded->rule != align_corners && move.rounded->rule != half_pixel_symmetric));
}

bool has_numbers_from_time(const Division &division, const Node &node) {
    const auto *kernel = node.as<op::Kernel>();
    const auto *slice = node.as<op::Slice>();
    return (slice != nullptr && division.depends_on_time(slice->start)) ||
           (kernel != nullptr && std::ranges::any_of(kernel->sizes, [&](const auto &entry) {
                return division.depends_on_time(entry.second);
            }));
}

std::optional<Cut> cut_along_time(const Graph &graph, const Division &division, Id id) {
    const Node &node = graph[id];
    const std::optional<int64_t> axis = time_axis(division, node);
    std::optional<Cut> cut = axis ? cut_of(graph, id, *axis) : std::nullopt;
    const std::vector<Id> reads = node.reads();
    bool needs_all = axis && !cut;
    int growing_parts = 0;
    for (size_t i = 0; i < reads.size(); ++i) {
        const std::optional<int64_t> along = time_axis(division, graph[reads[i]]);
        const std::optional<int64_t> taken = cut ? cut->axis_of(i) : std::nullopt;
        const bool joins = cut && cut->move.kind == TW_JOINED;
        needs_all |= along != taken && (along || !joins);
        growing_parts += along && joins ? 1 : 0;
    }
    if (needs_all || growing_parts > 1) {
        refuse_stream(node, "needs all of its input along time");
    }
    if (cut && cut->resizes()) {
        settle_resize(graph.unknowns, cut->move);
    }
    const Unknowns band = graph.unknowns.for_band(1, {});
    const Size source_rows =
        cut && cut->has(TW_SOURCE) ? graph[reads[0]].shape[cut->axis_of(0).value_or(0)] : Size(0);
    if ((cut && !is_blind_to_length(*cut, source_rows)) ||
        has_numbers_from_time(division, cut ? in_band(node, *cut, band.band_rows(), band) : node)) {
        refuse_stream(node, "depends on the length of the whole input");
    }
    return cut;
}

}  // namespace

bool Division::depends_on_time(Size size) const {
    return std::ranges::any_of(fields_in(size),
                               [&](int64_t field) { return std::ranges::count(time_fields, field) > 0; });
}

Size Division::at_length(Size size, Size length) const {
    return substituted(size, [&](int64_t field) {
        return std::ranges::count(time_fields, field) > 0 ? length : Unknowns::size(field);
    });
}

Division divide_into_spans(const Graph &graph, CutAxis choice) {
    return SpanFinder(graph, choice).run();
}

Division divide_along_time(const Graph &graph) {
    if (!graph.findings.empty()) {
        refuse_stream(graph[graph.findings.front().id], "takes a size from the data");
    }
    Division division = {std::vector<std::optional<Cut>>(graph.size()), std::vector<int>(graph.size()),
                         time_fields_of(graph)};
    for (const Port &input : graph.inputs) {
        const std::optional<int64_t> axis =
            division.input_axes.emplace_back(time_axis(division, graph[input.id]));
        if (axis && !Unknowns::index_of(graph[input.id].shape[*axis])) {
            refuse("it cannot stream: the input '{}' has another length than the others", input.name);
        }
    }
    for (Id id = 0; id < graph.size(); ++id) {
        if (!graph[id].is<op::Input>()) {
            division.cuts[id] = cut_along_time(graph, division, id);
            division.phases[id] = division.cuts[id] ? 1 : 0;
        }
    }
    for (const Port &output : graph.outputs) {
        if (!time_axis(division, graph[output.id])) {
            refuse("it cannot stream: the output '{}' has no axis for time", output.name);
        }
    }
    return division;
}

void refuse_stream(const Node &node, std::string_view reason) {
    const auto *kernel = node.as<op::Kernel>();
    refuse("it cannot stream: the {} '{}' {}", kernel != nullptr ? kernel->problem->name() : "layer",
           node.name, reason);
}

}  // namespace tilewright::network
