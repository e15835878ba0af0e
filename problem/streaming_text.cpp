#include "problem/streaming_text.h"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>

#include "problem/steps_text.h"
#include "problem/text.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

constexpr auto map_words = std::to_array<Spelling<MapKind>>({
    {"same", MapKind::same},
    {"gather", MapKind::gather},
    {"nearest", MapKind::nearest},
    {"linear", MapKind::linear},
});

constexpr auto rule_words = std::to_array<Spelling<RoundedCoordinate::Rule>>({
    {"asymmetric", RoundedCoordinate::asymmetric},
    {"half_pixel", RoundedCoordinate::half_pixel},
    {"pytorch_half_pixel", RoundedCoordinate::pytorch_half_pixel},
    {"tf_half_pixel_for_nn", RoundedCoordinate::tf_half_pixel_for_nn},
    {"half_pixel_symmetric", RoundedCoordinate::half_pixel_symmetric},
    {"align_corners", RoundedCoordinate::align_corners},
    {"product", RoundedCoordinate::product},
    {"centred_product", RoundedCoordinate::centred_product},
    {"half_pixel_product", RoundedCoordinate::half_pixel_product},
    {"tf_crop_and_resize", RoundedCoordinate::tf_crop_and_resize},
});

constexpr auto rounding_words = std::to_array<Spelling<RoundedCoordinate::Rounding>>({
    {"floor", RoundedCoordinate::floor},
    {"ceil", RoundedCoordinate::ceil},
    {"round_prefer_floor", RoundedCoordinate::round_prefer_floor},
    {"round_prefer_ceil", RoundedCoordinate::round_prefer_ceil},
});

constexpr auto truth_words = std::to_array<Spelling<bool>>({
    {"false", false},
    {"no", false},
    {"0", false},
    {"true", true},
    {"yes", true},
    {"1", true},
});

void require_one_per_axis(size_t count, const Problem &problem) {
    if (count != problem.input.size()) {
        refuse("needs one entry for each of the input's {} axes, and has {}", problem.input.size(), count);
    }
}

// It reads `E,a,d,RULE`, then a nearest axis's rounding, and then a crop's three numbers.
AxisMap parse_rounded_map(MapKind kind, std::span<const std::string_view> words) {
    RoundedCoordinate rounded = {value_for(words[3], rule_words, "rule")};
    const bool crops = rounded.rule == RoundedCoordinate::tf_crop_and_resize;
    const size_t rest = kind == MapKind::nearest ? 5 : 4;
    if (words.size() != rest + (crops ? 3 : 0)) {
        refuse("write {}(E,a,d,{}{}{})", word_for(kind, map_words), words[3],
               kind == MapKind::nearest ? ",ROUNDING" : "", crops ? ",START,END,OUTSIDE" : "");
    }
    if (kind == MapKind::nearest) {
        rounded.rounding = value_for(words[4], rounding_words, "rounding");
    }
    if (crops) {
        rounded.start = parse_real(words[rest]);
        rounded.end = parse_real(words[rest + 1]);
        rounded.outside = parse_real(words[rest + 2]);
        const auto is_modest = [](float bound) {
            return std::abs(bound) <= static_cast<float>(max_axis_extent);
        };
        if (!is_modest(rounded.start) || !is_modest(rounded.end)) {
            refuse("a crop's start and end must be within {}", max_axis_extent);
        }
    }
    return {kind, parse_number(words[0]), parse_number(words[1]), 0, parse_number(words[2]), rounded};
}

std::string rounded_text(const AxisMap &map) {
    if (!map.rounded) {
        return "";
    }
    const auto &[rule, rounding, start, end, outside] = *map.rounded;
    return fmt::format(
        ",{}{}{}", word_for(rule, rule_words),
        map.kind == MapKind::nearest ? fmt::format(",{}", word_for(rounding, rounding_words)) : "",
        map.crops() ? fmt::format(",{},{},{}", start, end, outside) : "");
}

AxisMap parse_axis_map(const WrittenCall &call, int64_t input) {
    AxisMap map = {value_for(call.name, map_words, "map")};
    if (map.kind >= MapKind::nearest && call.arguments.size() > 3 &&
        call.arguments[3].find_first_of("?+-0123456789") != 0) {
        return parse_rounded_map(map.kind, call.arguments);
    }
    std::vector<int64_t> numbers(call.arguments.size());
    std::ranges::transform(call.arguments, numbers.begin(), parse_number);
    if (numbers.size() == 1 && map.kind >= MapKind::nearest) {
        // These are the coordinates of PyTorch's `interpolate`.
        const int64_t output = numbers.front();
        if (std::max(std::abs(input), std::abs(output)) > max_axis_extent) {
            refuse("{}(EXTENT) needs known extents of at most {}; give all four numbers", call.name,
                   max_axis_extent);
        }
        numbers = map.kind == MapKind::nearest ? Shape{output, input, 0, output}
                                               : Shape{output, 2 * input, input - output, 2 * output};
    }
    if (numbers.size() != map.numbers().size()) {
        refuse("{} takes {}", call.name,
               map.kind == MapKind::same ? "no number"
               : map.kind == MapKind::gather
                   ? "the output's extent"
                   : "the output's extent, and perhaps a scale, offset and divisor");
    }
    numbers.resize(4);
    return {map.kind, numbers[0], numbers[1], numbers[2], numbers[3]};
}

Elementwise read_elementwise(Settings &settings, const Problem &problem) {
    Elementwise elementwise;
    elementwise.output_type = problem.dtype;
    elementwise.map.resize(problem.input.size());
    settings.take("map", [&](std::string_view text) {
        const std::vector<WrittenCall> calls = parse_calls(text);
        require_one_per_axis(calls.size(), problem);
        std::ranges::transform(calls, problem.input, elementwise.map.begin(), parse_axis_map);
    });
    settings.take("steps", [&](std::string_view text) {
        elementwise.chain = parse_chain(text, problem.dtype);
        for (const StepOperand &operand : elementwise.chain.operands) {
            if (operand.kind == StepOperand::strided) {
                refusing_at("strides", [&] { require_one_per_axis(operand.strides.size(), problem); });
            }
        }
    });
    return elementwise;
}

Reduce read_reduction(Settings &settings, const Problem &problem) {
    Reduce reduction;
    const bool has_axes = settings.take("axes", [&](std::string_view text) {
        for (const int64_t axis : parse_integers(text)) {
            reduction.axes.push_back(
                axis < 0 && -axis <= std::ssize(problem.input) ? axis + std::ssize(problem.input) : axis);
        }
        std::ranges::sort(reduction.axes);
    });
    if (!has_axes) {
        refuse("the key 'axes' is missing, as in axes=2,3");
    }
    if (!settings.take_word("kind", reduction_words, reduction.kind)) {
        refuse("the key 'kind' is missing, as in kind=mean");
    }
    settings.take("epsilon", [&](std::string_view text) { reduction.epsilon = parse_real(text); });
    reduction.output_type = reduction.default_output_type(problem.dtype);
    return reduction;
}

Pool read_pool(Settings &settings, const Problem &problem) {
    if (problem.input.size() < 3 || problem.input.size() > 5) {
        refuse("input={}: a pool's input has 3 to 5 axes, NxCx[Dx][Hx]W", shape_text(problem.input));
    }
    Pool pool;
    pool.output_type = problem.dtype;
    pool.axes.resize(problem.input.size() - 2);
    const auto take_per_axis = [&](std::string_view key, std::initializer_list<int64_t PoolAxis::*> fields) {
        return settings.take(key, [&](std::string_view text) {
            const Shape values = per_axis(parse_integers(text), pool.axes.size());
            for (size_t i = 0; i < values.size(); ++i) {
                for (const auto field : fields) {
                    pool.axes[i].*field = values[i];
                }
            }
        });
    };
    if (!take_per_axis("kernel", {&PoolAxis::kernel, &PoolAxis::stride})) {
        refuse("the key 'kernel' is missing, as in kernel=3");
    }
    take_per_axis("stride", {&PoolAxis::stride});
    take_per_axis("dilation", {&PoolAxis::dilation});
    settings.take("padding", [&](std::string_view text) {
        if (text.find('?') != std::string_view::npos) {
            refuse("a pool's window must be known");
        }
        const std::vector<Padding> padding = per_axis(parse_paddings(text), pool.axes.size());
        for (size_t i = 0; i < padding.size(); ++i) {
            pool.axes[i].padding_begin = padding[i].begin;
            pool.axes[i].padding_end = padding[i].end;
        }
    });
    settings.take_word("ceil_mode", truth_words, pool.ceil_mode);
    if (problem.op == Op::avg_pool) {
        settings.take_word("count_include_pad", truth_words, pool.count_include_pad);
    }
    return pool;
}

std::string map_text(const Problem &problem, const Elementwise &elementwise) {
    const std::vector<std::string> words = words_of(problem, Slot::map);
    std::span<const std::string> numbers = words;
    std::vector<std::string> entries;
    for (const AxisMap &map : elementwise.map) {
        const std::string_view name = word_for(map.kind, map_words);
        entries.push_back(map.kind == MapKind::same
                              ? std::string(name)
                              : fmt::format("{}({}{})", name,
                                            fmt::join(numbers.first(map.numbers().size()), ","),
                                            rounded_text(map)));
        numbers = numbers.subspan(map.numbers().size());
    }
    return words.empty() ? "" : fmt::to_string(fmt::join(entries, ","));
}

WrittenSettings pool_settings(const Pool &pool) {
    const auto each = [&](int64_t PoolAxis::*field, const std::string &unstated = "") {
        Shape values(pool.axes.size());
        std::ranges::transform(pool.axes, values.begin(), field);
        return per_axis_text(values) == unstated ? "" : per_axis_text(values);
    };
    std::vector<std::string> paddings;
    paddings.reserve(pool.axes.size());
    for (const PoolAxis &axis : pool.axes) {
        paddings.push_back(axis.padding_begin == axis.padding_end
                               ? fmt::to_string(axis.padding_begin)
                               : fmt::format("{}:{}", axis.padding_begin, axis.padding_end));
    }
    if (std::ranges::count(paddings, paddings.front()) == std::ssize(paddings)) {
        paddings.resize(paddings.front() == "0" ? 0 : 1);
    }
    return {{"kernel", each(&PoolAxis::kernel)},
            {"stride", each(&PoolAxis::stride, each(&PoolAxis::kernel))},
            {"padding", fmt::to_string(fmt::join(paddings, ","))},
            {"dilation", each(&PoolAxis::dilation, "1")},
            {"ceil_mode", pool.ceil_mode ? "true" : ""},
            {"count_include_pad", pool.count_include_pad ? "" : "false"}};
}

}  // namespace

void read_streaming(Settings &settings, Problem &problem) {
    if (problem.input.size() > most_streaming_axes) {
        refuse("input={}: has more than {} axes", excerpt(shape_text(problem.input)), most_streaming_axes);
    }
    if (problem.op == Op::elementwise) {
        problem.details = read_elementwise(settings, problem);
    } else if (problem.op == Op::reduce) {
        problem.details = read_reduction(settings, problem);
    } else {
        problem.details = read_pool(settings, problem);
    }
    const auto take_strides = [&](std::string_view key, Shape &strides) {
        settings.take(key, [&](std::string_view text) {
            strides = parse_each(text);
            require_one_per_axis(strides.size(), problem);
        });
    };
    take_strides("input_strides", problem.placement().input_strides);
    take_strides("output_strides", problem.placement().output_strides);
    settings.take_word("output_dtype", dtype_words, problem.placement().output_type);
    if (problem.math == Math::strict) {
        problem.math = Math::fast;  // These ops have only one arithmetic.
    }
}

WrittenSettings streaming_settings(const Problem &problem) {
    WrittenSettings settings;
    DataType default_type = problem.dtype;
    if (const auto *elementwise = std::get_if<Elementwise>(&problem.details)) {
        settings = {{"map", map_text(problem, *elementwise)},
                    {"steps", chain_text(elementwise->chain, problem.dtype,
                                         words_of(problem, Slot::operand_strides))}};
    } else if (const auto *reduction = std::get_if<Reduce>(&problem.details)) {
        default_type = reduction->default_output_type(problem.dtype);
        settings = {{"axes", fmt::to_string(fmt::join(reduction->axes, ","))},
                    {"kind", std::string(word_for(reduction->kind, reduction_words))},
                    {"epsilon", reduction->epsilon == 0 ? "" : fmt::to_string(reduction->epsilon)}};
    } else {
        settings = pool_settings(std::get<Pool>(problem.details));
    }
    const auto strides = [&](Slot::Key key) {
        return fmt::to_string(fmt::join(words_of(problem, key), ","));
    };
    const DataType type = problem.placement().output_type;
    settings.emplace(settings.begin(), "input_strides", strides(Slot::input_strides));
    settings.emplace_back("output_strides", strides(Slot::output_strides));
    settings.emplace_back("output_dtype", type == default_type ? "" : word_for(type, dtype_words));
    return settings;
}

}  // namespace tilewright
