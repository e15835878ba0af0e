#include "harness/check/network_stream.h"

#include <cstring>

#include <fmt/ranges.h>

#include "harness/check/dice.h"
#include "network/route.h"

namespace tilewright {
namespace {

using network::Array;

// Under an emulator, each push copies all the weights.
constexpr int most_pieces = 24;

// A dense tensor is a run of bytes along time for each index of the axes before that one.
struct Runs {
    int64_t count, step_bytes;

    Runs(const Shape &shape, int64_t axis, DataType type)
        : count(saturating_product(Shape(shape.begin(), shape.begin() + axis))),
          step_bytes(saturating_product(Shape(shape.begin() + axis + 1, shape.end())) * element_bytes(type)) {
    }
};

std::string piece_of(const Array &whole, int64_t axis, int64_t start, int64_t length) {
    const auto [count, step_bytes] = Runs(whole.shape(), axis, whole.type());
    std::string piece;
    for (int64_t run = 0; run < count; ++run) {
        piece += whole.bytes().substr((run * whole.shape()[axis] + start) * step_bytes, length * step_bytes);
    }
    return piece;
}

class JoinedOutput {
public:
    // The shape is 0 along time.
    JoinedOutput(Shape shape, int64_t axis, DataType type)
        : shape_(std::move(shape)),
          axis_(axis),
          type_(type),
          layout_(shape_, axis, type),
          runs_(layout_.count) {}

    size_t bytes_for(int64_t length) const { return layout_.count * length * layout_.step_bytes; }

    void append(const void *piece, int64_t length) {
        const std::string_view bytes(static_cast<const char *>(piece), bytes_for(length));
        for (size_t run = 0; run < runs_.size(); ++run) {
            runs_[run] += bytes.substr(run * length * layout_.step_bytes, length * layout_.step_bytes);
        }
        shape_[axis_] += length;
    }

    Array whole() const { return {shape_, type_, fmt::to_string(fmt::join(runs_, ""))}; }

private:
    Shape shape_;
    int64_t axis_;
    DataType type_;
    Runs layout_;
    std::vector<std::string> runs_;
};

class FedStream {
public:
    FedStream(const LoadedNetwork &loaded, const std::vector<std::string> &fixed, Guard guard,
              const tw_context *context)
        : loaded_(loaded),
          facts_(loaded.network().program.streamed->stream),
          functions_(loaded.stream_functions()),
          guard_(guard),
          context_(context),
          state_(functions_.state_bytes(), guard) {
        const std::vector<network::Argument> &ports = loaded.network().program.outputs;
        Shape ranks(ports.size());
        std::ranges::transform(ports, ranks.begin(),
                               [](const network::Argument &port) { return std::ssize(port.shape); });
        for (const Shape &shape : functions_.output_shapes(ranks)) {
            const size_t i = outputs_.size();
            outputs_.emplace_back(shape, facts_.outputs[i].axis, ports[i].type);
        }
        functions_.start(state(Passed::written), memory_for(fixed).list, context_);
    }

    void advance(int64_t length, const std::vector<std::string> &pieces) {
        const Shape lengths = functions_.lengths(state(Passed::read), length, outputs_.size());
        CallMemory memory = memory_for(pieces);
        std::vector<const void *> written;
        for (size_t i = 0; i < outputs_.size(); ++i) {
            const network::StreamOutput &output = facts_.outputs[i];
            if (const int64_t most = length == TW_STREAM_END
                                         ? output.delay
                                         : length * output.rows / output.period + output.slack;
                lengths[i] > most) {
                throw std::runtime_error(
                    fmt::format("a call gives {} elements, and the header allows {}", lengths[i], most));
            }
            written.push_back(memory.add_written(Passed::written, outputs_[i].bytes_for(lengths[i])));
        }
        if (functions_.advance(state(Passed::written), length, memory.list, outputs_.size(), context_) !=
            lengths) {
            throw std::runtime_error("a call gives other lengths than were foretold");
        }
        for (size_t i = 0; i < outputs_.size(); ++i) {
            outputs_[i].append(written[i], lengths[i]);
        }
    }

    std::vector<Array> outputs() const {
        std::vector<Array> all;
        std::ranges::transform(outputs_, std::back_inserter(all), &JoinedOutput::whole);
        return all;
    }

private:
    Passed state(Passed::Kind kind) const { return {kind, state_.bytes().size(), state_.data()}; }

    CallMemory memory_for(const std::vector<std::string> &inputs) const {
        return {inputs, loaded_.packed(), functions_.workspace_bytes(context_), guard_};
    }

    const LoadedNetwork &loaded_;
    const network::Stream &facts_;
    StreamFunctions functions_;
    Guard guard_;
    const tw_context *context_;
    GuardedMemory state_;
    std::vector<JoinedOutput> outputs_;
};

}  // namespace

std::vector<Array> run_as_stream(const LoadedNetwork &loaded, const std::vector<Array> &inputs, uint64_t seed,
                                 Guard guard, const tw_context *context) {
    const std::vector<std::optional<int64_t>> &axes = loaded.network().program.streamed->stream.input_axes;
    std::vector<std::string> fixed;
    std::vector<std::pair<Array, int64_t>> streamed;
    for (size_t i = 0; i < inputs.size(); ++i) {
        if (const std::optional<int64_t> axis = axes[i]) {
            streamed.emplace_back(inputs[i], *axis);
        } else {
            fixed.emplace_back(inputs[i].bytes());
        }
    }
    FedStream stream(loaded, fixed, guard, context);
    Dice dice(seed);
    const int64_t total = streamed.front().first.shape()[streamed.front().second];
    for (int64_t start = 0, count = 1; start < total; ++count) {
        const int64_t rest = total - start;
        const int64_t length = count == most_pieces ? rest : dice.size(rest / 2 + 2) - 1;
        std::vector<std::string> pieces;
        pieces.reserve(streamed.size());
        for (const auto &[whole, axis] : streamed) {
            pieces.push_back(piece_of(whole, axis, start, length));
        }
        stream.advance(length, pieces);
        start += length;
    }
    stream.advance(TW_STREAM_END, {});
    return stream.outputs();
}

}  // namespace tilewright
