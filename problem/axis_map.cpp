#include "problem/axis_map.h"

#include <cmath>

#include "problem/dynamic.h"
#include "problem/steps_text.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

constexpr auto map_words = std::to_array<Spelling<MapKind>>({
    {"same", MapKind::same},
    {"gather", MapKind::gather},
    {"nearest", MapKind::nearest},
    {"linear", MapKind::linear},
});

constexpr auto rounding_words = std::to_array<Spelling<RoundedCoordinate::Rounding>>({
    {"floor", RoundedCoordinate::floor},
    {"ceil", RoundedCoordinate::ceil},
    {"round_prefer_floor", RoundedCoordinate::round_prefer_floor},
    {"round_prefer_ceil", RoundedCoordinate::round_prefer_ceil},
});

struct MapNumber {
    std::string_view name;
    int64_t AxisMap::*field;
    Size SizedAxisMap::*sized_field;
    int64_t least;
};

// Those of the four numbers that a map has. A rounded coordinate has no offset, and most of its rules divide
// by the scale.
std::vector<MapNumber> numbers_of(const AxisMap &map) {
    const bool divides = map.rounded && map.rounded->rule != RoundedCoordinate::product;
    std::vector<MapNumber> numbers = {
        {"output_extent", &AxisMap::extent, &SizedAxisMap::extent, 1},
        {"scale", &AxisMap::scale, &SizedAxisMap::scale, divides ? 1 : 0},
        {"offset", &AxisMap::offset, &SizedAxisMap::offset, -max_axis_extent},
        {"divisor", &AxisMap::divisor, &SizedAxisMap::divisor, 1},
    };
    if (map.kind < MapKind::nearest) {
        numbers.resize(map.kind == MapKind::gather ? 1 : 0);
    } else if (map.rounded) {
        numbers.erase(numbers.begin() + 2);
    }
    return numbers;
}

// It reads `E,a,d,RULE`, then a nearest axis's rounding, and then a crop's three numbers.
AxisMap parse_rounded_map(MapKind kind, std::span<const std::string_view> words, Keys &keys) {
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
    return {kind, keys.read_number(words[0]), keys.read_number(words[1]),
            0,    keys.read_number(words[2]), rounded};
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

AxisMap parse_axis_map(const WrittenCall &call, int64_t input, Keys &keys) {
    AxisMap map = {value_for(call.name, map_words, "map")};
    if (map.kind >= MapKind::nearest && call.arguments.size() > 3 &&
        call.arguments[3].find_first_of("?{+-0123456789") != 0) {
        return parse_rounded_map(map.kind, call.arguments, keys);
    }
    std::vector<int64_t> numbers(call.arguments.size());
    std::ranges::transform(call.arguments, numbers.begin(),
                           [&](std::string_view word) { return keys.read_number(word); });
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
    if (numbers.size() != numbers_of(map).size()) {
        refuse("{} takes {}", call.name,
               map.kind == MapKind::same ? "no number"
               : map.kind == MapKind::gather
                   ? "the output's extent"
                   : "the output's extent, and perhaps a scale, offset and divisor");
    }
    numbers.resize(4);
    return {map.kind, numbers[0], numbers[1], numbers[2], numbers[3]};
}

std::string map_text(const std::vector<AxisMap> &map, const Keys &keys) {
    std::vector<std::string> entries;
    for (const AxisMap &axis : map) {
        std::vector<std::string> words;
        for (const MapNumber &number : numbers_of(axis)) {
            words.push_back(keys.number_text(axis.*number.field));
        }
        entries.emplace_back(word_for(axis.kind, map_words)) +=
            words.empty() ? "" : fmt::format("({}{})", joined(words), rounded_text(axis));
    }
    return joined(entries);
}

}  // namespace

void visit_map(std::vector<AxisMap> &map, const Shape &input, Keys &keys) {
    const auto read = [&](std::string_view text) {
        const std::vector<WrittenCall> calls = parse_calls(text);
        check_one_per_axis(calls.size(), input);
        map.resize(calls.size());
        std::ranges::transform(calls, input, map.begin(), [&](const WrittenCall &call, int64_t extent) {
            return parse_axis_map(call, extent, keys);
        });
    };
    keys.key({"map", joined(std::vector<std::string>(input.size(), "same")), read,
              [&] { return map_text(map, keys); }});
    for (size_t axis = 0; axis < map.size(); ++axis) {
        for (const MapNumber &number : numbers_of(map[axis])) {
            keys.allow_dynamic(map[axis].*number.field, {.name = fmt::format("{}_{}", number.name, axis),
                                                         .least = number.least,
                                                         .needs_typical_value = true});
        }
    }
}

SizedAxisMap sized(const AxisMap &map, const SizeOf &size) {
    SizedAxisMap formulas = {.kind = map.kind, .rounded = map.rounded};
    for (const MapNumber &number : numbers_of(map)) {
        formulas.*number.sized_field = size(map.*number.field);
    }
    return formulas;
}

}  // namespace tilewright
