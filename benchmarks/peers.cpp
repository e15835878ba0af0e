#include "benchmarks/peers.h"

#include <cstring>
#include <unordered_map>

#include <fmt/format.h>
#include <oneapi/dnnl/dnnl.hpp>

#include "compiler/cache/identity.h"
#include "harness/check/guarded_memory.h"
#include "harness/measure/timing.h"
#include "problem/layout.h"
#include "problem/shapes.h"

// Declared here because clang-tidy cannot read GCC's <omp.h>.
extern "C" void omp_set_num_threads(int threads);

namespace tilewright {
namespace {

using dnnl::memory;
constexpr auto f32 = memory::data_type::f32;

memory::data_type type_of(const Convolution &problem) {
    return problem.dtype == DataType::f32   ? f32
           : problem.dtype == DataType::f16 ? memory::data_type::f16
                                            : memory::data_type::bf16;
}

memory::desc plain_layout(const Shape &shape, Layout layout = Layout::channels_first,
                          memory::data_type type = f32) {
    memory::dims strides;
    for (const AxisLayout &axis : tensor_layout(sizes_of(shape), layout, DataType::f32).axes) {
        strides.push_back(axis.stride);
    }
    return {shape, type, strides};
}

// oneDNN puts groups on an axis of their own, and output channels before input channels even when transposed.
memory::desc plain_weights(const Convolution &problem) {
    Shape shape = problem.weight;
    shape[0] /= problem.groups;
    shape.insert(shape.begin(), problem.groups);
    memory::dims strides = plain_layout(shape).get_strides();
    if (problem.kind == Convolution::transpose) {
        std::swap(shape[1], shape[2]);
        std::swap(strides[1], strides[2]);
    }
    const int skipped = problem.groups == 1 ? 1 : 0;
    return {
        {shape.begin() + skipped, shape.end()}, f32, memory::dims(strides.begin() + skipped, strides.end())};
}

dnnl::primitive_desc describe(const Convolution &problem, const dnnl::engine &engine) {
    memory::dims gaps;
    memory::dims before;
    memory::dims after;
    for (int i = 0; i < problem.spatial_rank(); ++i) {
        gaps.push_back(problem.dilation[i] - 1);
        before.push_back(problem.padding[i].begin);
        after.push_back(problem.padding[i].end - problem.output_padding[i]);
    }
    const auto any_layout = [&](const Shape &shape) {
        return memory::desc(shape, type_of(problem), memory::format_tag::any);
    };
    const memory::desc input = any_layout(problem.input);
    const memory::desc weights = any_layout(plain_weights(problem).get_dims());
    const memory::desc output = any_layout(output_shape(problem));
    const memory::desc bias =
        problem.bias == Bias::none ? memory::desc() : plain_layout({output.get_dims()[1]});
    dnnl::primitive_attr attributes;
    attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);

    if (problem.kind == Convolution::transpose) {
        return dnnl::deconvolution_forward::primitive_desc(
            engine, dnnl::prop_kind::forward_inference, dnnl::algorithm::deconvolution_direct, input, weights,
            bias, output, problem.stride, gaps, before, after, attributes);
    }
    const auto kind =
        problem.is_gradient() ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference;
    dnnl::convolution_forward::primitive_desc forward(engine, kind, dnnl::algorithm::convolution_auto, input,
                                                      weights, bias, output, problem.stride, gaps, before,
                                                      after, attributes);
    if (!problem.is_gradient()) {
        return forward;
    }
    if (problem.is_weight_gradient()) {
        return dnnl::convolution_backward_weights::primitive_desc(
            engine, dnnl::algorithm::convolution_auto, input, weights, bias, output, problem.stride, gaps,
            before, after, forward, attributes);
    }
    return dnnl::convolution_backward_data::primitive_desc(engine, dnnl::algorithm::convolution_auto, input,
                                                           weights, output, problem.stride, gaps, before,
                                                           after, forward, attributes);
}

}  // namespace

std::string onednn_version() {
    const dnnl::version_t *version = dnnl::version();
    return fmt::format("{}.{}.{}", version->major, version->minor, version->patch);
}

int64_t onednn_library_bytes() {
    return static_cast<int64_t>(std::filesystem::file_size(file_holding(dnnl::version())));
}

Peer onednn_peer(const Convolution &problem, const Operands &operands, int threads, bool count_reorders) {
    omp_set_num_threads(threads);
    const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
    dnnl::stream stream(engine);
    const double start = now_seconds();
    const dnnl::primitive_desc description = describe(problem, engine);
    const dnnl::primitive primitive(description);
    const auto wanted = [&](int argument) {
        return description.query_md(dnnl::query::exec_arg_md, argument);
    };
    const auto filled = [&](const memory::desc &layout, const memory::desc &plain, const Tensor &tensor) {
        memory from(plain, engine, const_cast<float *>(tensor.values.data()));
        memory to(layout, engine);
        dnnl::reorder(from, to).execute(stream, from, to);
        stream.wait();
        return to;
    };

    const bool writes_weights = problem.is_weight_gradient();
    const int weights = writes_weights ? DNNL_ARG_DIFF_DST : DNNL_ARG_WEIGHTS;
    const memory reordered =
        filled(wanted(weights), writes_weights ? plain_layout(operands.weight.shape) : plain_weights(problem),
               operands.weight);
    const double setup_seconds = now_seconds() - start;

    const int source = problem.is_input_gradient() ? DNNL_ARG_DIFF_DST : DNNL_ARG_SRC;
    const int result = writes_weights          ? DNNL_ARG_DIFF_WEIGHTS
                       : problem.is_gradient() ? DNNL_ARG_DIFF_SRC
                                               : DNNL_ARG_DST;
    const memory::desc plain_source = plain_layout(operands.source.shape);
    std::unordered_map<int, memory> arguments = {
        {source, filled(wanted(source), plain_source, operands.source)},
        {weights, reordered},
        {result, memory(wanted(result), engine)},
        {DNNL_ARG_SCRATCHPAD, memory(description.scratchpad_desc(), engine)},
    };
    if (problem.bias != Bias::none && writes_weights) {
        arguments[DNNL_ARG_DIFF_BIAS] = memory(wanted(DNNL_ARG_DIFF_BIAS), engine);
    } else if (problem.bias != Bias::none) {
        arguments[DNNL_ARG_BIAS] =
            filled(wanted(DNNL_ARG_BIAS), plain_layout(operands.bias.shape), operands.bias);
    }

    std::vector<std::pair<dnnl::primitive, std::unordered_map<int, memory>>> steps = {{primitive, arguments}};
    const auto add_reorder = [&](auto where, const memory &from, const memory &to) {
        if (from.get_desc() != to.get_desc()) {
            steps.insert(where, {dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}}});
        }
    };
    if (count_reorders) {
        add_reorder(steps.begin(),
                    filled(plain_layout(operands.source.shape, problem.layout, type_of(problem)),
                           plain_source, operands.source),
                    arguments[source]);
        add_reorder(steps.end(), arguments[result],
                    memory(plain_layout(result_shape(problem), problem.layout, type_of(problem)), engine));
    }
    return {description.impl_info_str(),
            [engine, stream, steps]() mutable {
                for (const auto &[primitive, buffers] : steps) {
                    primitive.execute(stream, buffers);
                }
                stream.wait();
            },
            setup_seconds};
}

Peer copy_peer(size_t moved_bytes, int threads) {
    const size_t bytes = moved_bytes / 2;
    const auto from = std::make_shared<GuardedMemory>(bytes, Guard::before);
    const auto to = std::make_shared<GuardedMemory>(bytes, Guard::before);
    return {"memcpy", [=] {
#pragma omp parallel for num_threads(threads) if (threads > 1)
                for (int part = 0; part < threads; ++part) {
                    const size_t begin = bytes * part / threads;
                    const size_t end = bytes * (part + 1) / threads;
                    std::memcpy(to->bytes().data() + begin, from->bytes().data() + begin, end - begin);
                }
            }};
}

}  // namespace tilewright
