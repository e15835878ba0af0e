#include "problem/ops/pool.h"

#include "problem/dynamic.h"
#include "problem/padding.h"
#include "problem/validate.h"

namespace tilewright {
namespace {

// It is less than 1 where the window does not fit. With `ceil_mode` the last window may reach past the
// padding, but it may not start past the input.
Size pooled_extent(Size input, const Window &window, bool ceil_mode) {
    const Size room = input + window.padding_begin + window.padding_end - window.span();
    return ceil_mode ? lesser(ceil_div(room, window.stride) + 1,
                              ceil_div(input + window.padding_begin, window.stride))
                     : ceil_div(room + 1, window.stride);
}

}  // namespace

void Pool::visit_own(Keys &keys) {
    check_rank("input", input, 3, 5, "a pool's input has 3 to 5 axes, NxCx[Dx][Hx]W");
    const auto text_of = [&](int64_t Window::*field) {
        Shape values(windows.size());
        std::ranges::transform(windows, values.begin(), field);
        return per_axis_text(keys.number_texts(values));
    };
    const auto visit_each = [&](std::string_view name, int64_t Window::*field, const std::string &unstated) {
        const auto read = [&](std::string_view text) {
            const Shape values = per_axis(parse_integers(text), input.size() - 2);
            windows.resize(values.size());
            for (size_t i = 0; i < values.size(); ++i) {
                windows[i].*field = values[i];
            }
        };
        keys.key({name, unstated, read, [&] { return text_of(field); }, unstated.empty() ? "3" : ""});
    };
    const auto read_padding = [&](std::string_view text) {
        const std::vector<Padding> paddings = per_axis(read_paddings(text, parse_integer), windows.size());
        for (size_t i = 0; i < paddings.size(); ++i) {
            windows[i].padding_begin = paddings[i].begin;
            windows[i].padding_end = paddings[i].end;
        }
    };
    const auto write_padding = [&] {
        std::vector<Padding> paddings(windows.size());
        std::ranges::transform(windows, paddings.begin(), [](const Window &window) {
            return Padding{window.padding_begin, window.padding_end};
        });
        return per_axis_text(padding_texts(paddings, keys));
    };
    visit_each("kernel", &Window::kernel, "");
    visit_each("stride", &Window::stride, text_of(&Window::kernel));
    keys.key({"padding", "0", read_padding, write_padding});
    visit_each("dilation", &Window::dilation, "1");
    keys.flag("ceil_mode", ceil_mode);
    if (kind == average) {
        keys.flag("count_include_pad", count_include_pad, true);
    }
}

void Pool::check_own() const {
    int64_t taps = 1;
    for (size_t i = 0; i < windows.size(); ++i) {
        const Window &window = windows[i];
        check_range(*this, "kernel", std::array{window.kernel}, 1);
        check_range(*this, "stride", std::array{window.stride}, 1);
        check_range(*this, "dilation", std::array{window.dilation}, 1);
        check_range(*this, "padding", std::array{window.padding_begin, window.padding_end}, 0);
        const int64_t padded = window.padding_begin + input[i + 2] + window.padding_end;
        taps = saturating_multiply(taps, window.kernel);
        require(*this, std::max(taps, window.span()) <= max_axis_extent, "kernel", "too large");
        require(*this, padded <= max_axis_extent, "padding", "too large");
        require(*this, std::max(window.padding_begin, window.padding_end) < window.span(), "padding",
                fmt::format("must be smaller than the window, which spans {}", window.span()));
        require(*this, pooled_extent(input[i + 2], window, ceil_mode) > 0, "kernel",
                fmt::format("the window spans {}, which is larger than the padded input of {}", window.span(),
                            padded));
    }
}

// The rules refuse an extent below 1. Holding it there too tells later formulas that it is positive.
Sizes Pool::output_sizes() const {
    Sizes output = SizeOf(*this)(input);
    for (size_t i = 0; i < windows.size(); ++i) {
        output[i + 2] = greater(pooled_extent(output[i + 2], windows[i], ceil_mode), 1);
    }
    return output;
}

std::vector<AxisReading> Pool::readings() const {
    std::vector<AxisReading> all(input.size());
    for (size_t i = 0; i < windows.size(); ++i) {
        all[i + 2].window = windows[i];
    }
    return all;
}

std::vector<ShapeRule> Pool::rules() const {
    const Sizes extents = SizeOf(*this)(input);
    std::vector<ShapeRule> all;
    for (size_t i = 0; i < windows.size(); ++i) {
        const Window &window = windows[i];
        all.push_back({below(0, pooled_extent(extents[i + 2], window, ceil_mode)), "TW_BAD_WINDOW"});
        all.push_back({at_most(extents[i + 2] + window.padding_begin + window.padding_end, max_axis_extent),
                       "TW_TOO_LARGE"});
    }
    return all;
}

void Pool::guess(const Guesser &guesser) {
    for (size_t axis = 0; axis < input.size(); ++axis) {
        const Window window = axis < 2 ? Window{} : windows[axis - 2];
        guesser.guess_extent(axis, saturating_multiply(window.kernel, window.dilation));
    }
}

}  // namespace tilewright
