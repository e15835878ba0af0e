#include "problem/ops/fusion.h"

#include <cmath>

#include "problem/dimensions.h"
#include "problem/steps_text.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

void visit_chain(Keys &keys, std::string_view name, Chain &chain, DataType type, StepOperand::Kind widest,
                 std::string_view rule) {
    const auto read = [&](std::string_view text) {
        chain = parse_chain(text, type, keys);
        if (std::ranges::any_of(chain.operands, [&](const StepOperand &one) { return one.kind > widest; })) {
            refuse("{}", rule);
        }
    };
    keys.key({name, "", read, [&] { return chain_text(chain, type, keys); }});
}

void visit_within(Keys &keys, std::string_view name, int64_t &channels) {
    const auto read = [&](std::string_view text) {
        if (channels = parse_integer(text); channels < 1) {
            refuse("must be positive");
        }
    };
    keys.key({name, "", read, [&] { return channels == 0 ? "" : std::to_string(channels); }});
}

void check_within(const Op &op, std::string_view key, int64_t within, Size channels) {
    if (within != 0) {
        require(op, channels.is_known(), key, "needs the tensor's channels to be known");
        require(op, within >= channels && within <= max_axis_extent, key,
                fmt::format("must be from {}, the tensor's own channels, to {}", channels, max_axis_extent));
    }
}

}  // namespace

void visit_fusion(Convolution &convolution, Keys &keys) {
    Fusion &fusion = convolution.fusion;
    const DataType type = convolution.is_quantised() ? DataType::f32 : convolution.dtype;
    const DataType plain = convolution.plain_result_type();
    visit_chain(keys, "input_steps", fusion.input_chain, type, StepOperand::image_channel,
                "the input's operands are scalar, channel or image_channel");
    const auto read_factors = [&](std::string_view text) {
        const Shape factors = per_axis(parse_integers(text), convolution.stride.size());
        fusion.upsampling = factors == Shape(factors.size(), 1) ? Shape{} : factors;
    };
    keys.key(
        {"upsample", "", read_factors, [&] { return per_axis_text(keys.number_texts(fusion.upsampling)); }});
    visit_chain(keys, "steps", fusion.chain, type, StepOperand::full,
                "a convolution's operands are scalar, channel, image_channel or full");
    keys.key({"moments", "", [&](std::string_view text) { fusion.moments = {.groups = parse_integer(text)}; },
              [&] { return fusion.moments ? std::to_string(fusion.moments->groups) : ""; }});
    if (fusion.moments) {
        keys.real("epsilon", fusion.moments->epsilon);
    } else {
        keys.key(
            {"epsilon", "", [](std::string_view) { refuse("needs the key 'moments'"); }, [] { return ""; }});
    }
    const auto read_type = [&](std::string_view word) {
        const DataType stored = value_for(word, dtype_words, "value");
        fusion.output_type = stored == plain ? std::nullopt : std::optional(stored);
    };
    keys.key({"output_dtype", std::string(word_for(plain, dtype_words)), read_type,
              [&] { return std::string(word_for(convolution.result_type(), dtype_words)); }});
    visit_within(keys, "input_within", fusion.input_within);
    visit_within(keys, "output_within", fusion.output_within);
}

void check_fusion(const Convolution &convolution) {
    if (!convolution.is_fused()) {
        return;
    }
    const Fusion &fusion = convolution.fusion;
    require(convolution, convolution.layout != Layout::ascend, "layout",
            "takes none of the keys that fuse other work into a convolution");
    if (fusion.operand_count() > most_step_operands) {
        refuse("input_steps and steps have too many operands; the limit is {} in all", most_step_operands);
    }
    if (fusion.chain.has_integer_steps() || fusion.input_chain.has_integer_steps()) {
        refuse("a convolution's steps compute in f32");
    }
    require(convolution,
            convolution.is_quantised() || fusion.output_type.value_or(DataType::f32) == DataType::f32,
            "output_dtype", "a convolution stores its own type, or f32");
    const Dimensions sizes(convolution);
    if (const std::optional<Moments> &moments = fusion.moments) {
        const Size channels = sizes.output[1];
        require(convolution, channels.is_known(), "moments", "needs the output's channels to be known");
        require(convolution, moments->groups > 0 && channels % moments->groups == 0, "moments",
                fmt::format("the groups must divide the output's {} channels", channels));
        require(convolution, std::isfinite(moments->epsilon) && moments->epsilon >= 0, "epsilon",
                "must be finite, and not negative");
    }
    check_within(convolution, "input_within", fusion.input_within, sizes.input[1]);
    check_within(convolution, "output_within", fusion.output_within, sizes.output[1]);
}

}  // namespace tilewright
