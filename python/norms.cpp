#include "python/norms.h"

#include <algorithm>
#include <vector>

#include "python/openmp.h"

// With AVX2 these loops keep up with memory, so wider vectors would gain nothing.
#ifdef __x86_64__
#define TILEWRIGHT_VECTORISED [[gnu::target_clones("avx2", "default")]]
#else
#define TILEWRIGHT_VECTORISED
#endif

namespace tilewright {
namespace {

// A task takes a block of one image's positions.
class Blocks {
public:
    explicit Blocks(NormShape shape)
        : shape_(shape), most_positions_(std::max(usual_elements / shape.channels, least_positions)) {}

    size_t count() const { return shape_.images * per_image(); }
    size_t image(size_t block) const { return block / per_image(); }
    size_t positions(size_t block) const {
        return std::min(most_positions_, shape_.positions - begin(block));
    }
    size_t offset(size_t block) const {
        return (image(block) * shape_.positions + begin(block)) * shape_.channels;
    }

private:
    static constexpr size_t usual_elements = 32 << 10;
    static constexpr size_t least_positions = 128;  // So that a block's sums are small beside the block.

    size_t per_image() const { return (shape_.positions + most_positions_ - 1) / most_positions_; }
    size_t begin(size_t block) const { return block % per_image() * most_positions_; }

    NormShape shape_;
    size_t most_positions_;
};

TILEWRIGHT_VECTORISED void sum_block(size_t positions, size_t channels, const float *first,
                                     const float *second, double *__restrict sums,
                                     double *__restrict products) {
    for (size_t row = 0; row < positions * channels; row += channels) {
        for (size_t c = 0; c < channels; ++c) {
            const double value = first[row + c];
            sums[c] += value;
            products[c] += value * second[row + c];
        }
    }
}

TILEWRIGHT_VECTORISED void scale_block(size_t positions, size_t channels, const float *source,
                                       const float *addend, const float *factors, float *__restrict result) {
    const float *centre = factors;
    const float *scale = centre + channels;
    const float *shift = scale + channels;
    const float *gain = shift + channels;
    for (size_t row = 0; row < positions * channels; row += channels) {
        for (size_t c = 0; c < channels; ++c) {
            const float scaled = (source[row + c] - centre[c]) * scale[c] + shift[c];
            result[row + c] = addend == nullptr ? scaled : scaled + addend[row + c] * gain[c];
        }
    }
}

}  // namespace

void sum_channels(NormShape shape, const float *first, const float *second, double *sums,
                  const tw_context &context) {
    const Blocks blocks(shape);
    const size_t width = 2 * shape.channels;
    std::vector<double> partial(blocks.count() * width);
    for_each_index(blocks.count(), context, [&](size_t block) {
        double *own = &partial[block * width];
        sum_block(blocks.positions(block), shape.channels, first + blocks.offset(block),
                  second + blocks.offset(block), own, own + shape.channels);
    });

    std::fill_n(sums, shape.images * width, 0.0);
    for (size_t block = 0; block < blocks.count(); ++block) {
        double *total = sums + blocks.image(block) * width;
        std::transform(total, total + width, &partial[block * width], total, std::plus{});
    }
}

void scale_channels(NormShape shape, const float *source, const float *addend, const float *factors,
                    float *result, const tw_context &context) {
    const Blocks blocks(shape);
    for_each_index(blocks.count(), context, [&](size_t block) {
        const size_t offset = blocks.offset(block);
        scale_block(blocks.positions(block), shape.channels, source + offset,
                    addend != nullptr ? addend + offset : nullptr,
                    factors + blocks.image(block) * 4 * shape.channels, result + offset);
    });
}

}  // namespace tilewright
