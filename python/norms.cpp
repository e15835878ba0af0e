#include "python/norms.h"

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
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

constexpr size_t line_floats = 16;

// A task takes some positions of one image, and works on them as rows of channels.
struct Block {
    size_t image = 0;
    size_t begin = 0;
    size_t positions = 0;
};

class Blocks {
public:
    // Where all tensors are planar, each plane is taken as an image of one channel, and nothing is
    // transposed.
    Blocks(NormShape given, bool are_all_planar)
        : shape(are_all_planar ? NormShape{given.images * given.channels, given.positions, 1} : given),
          most_positions_(std::max(usual_elements / shape.channels, least_positions)) {}

    size_t count() const { return shape.images * per_image(); }
    Block operator[](size_t index) const {
        const size_t begin = index % per_image() * most_positions_;
        return {index / per_image(), begin, std::min(most_positions_, shape.positions - begin)};
    }

    NormShape shape;

private:
    static constexpr size_t usual_elements = 16 << 10;
    static constexpr size_t least_positions = 128;  // So that a block's sums are small beside the block.

    size_t per_image() const { return (shape.positions + most_positions_ - 1) / most_positions_; }

    size_t most_positions_;
};

// A block of one tensor, as rows of channels. A planar tensor's rows are a copy that stays in the cache.
class Rows {
public:
    Rows(NormTensor tensor, NormShape shape, Block block) : shape_(shape), positions_(block.positions) {
        if (tensor.data == nullptr) {
            return;
        }
        float *image = tensor.data + block.image * shape.positions * shape.channels;
        if (tensor.is_planar && shape.channels > 1) {
            copy_ = std::make_unique_for_overwrite<float[]>(positions_ * shape.channels);
            planes_ = image + block.begin;
        }
        data_ = copy_ ? copy_.get() : image + block.begin * shape.channels;
    }

    const float *read() const {
        for_each_copied([](float &in_rows, float in_planes) { in_rows = in_planes; });
        return data_;
    }

    template <typename Fill>
    void write(Fill fill) const {
        fill(data_);
        for_each_copied([](float in_rows, float &in_planes) { in_planes = in_rows; });
    }

private:
    // Planes often lie a power of two apart and evict each other, so only four are visited at a time.
    template <typename Visit>
    void for_each_copied(Visit visit) const {
        const auto visit_channels = [&](size_t first, auto count) {
            for (size_t position = 0; position < positions_; ++position) {
                for (size_t c = first; c < first + count; ++c) {
                    visit(data_[position * shape_.channels + c], planes_[c * shape_.positions + position]);
                }
            }
        };
        constexpr std::integral_constant<size_t, 4> together;
        if (copy_) {
            const size_t rest = shape_.channels % together;
            for (size_t first = 0; first < shape_.channels - rest; first += together) {
                visit_channels(first, together);
            }
            visit_channels(shape_.channels - rest, rest);
        }
    }

    NormShape shape_;
    size_t positions_;
    std::unique_ptr<float[]> copy_;
    float *planes_ = nullptr;
    float *data_ = nullptr;
};

[[gnu::always_inline]] inline void sum_rows(size_t rows, size_t width, const float *first,
                                            const float *second, double *__restrict sums,
                                            double *__restrict products) {
    for (size_t row = 0; row < rows * width; row += width) {
        for (size_t c = 0; c < width; ++c) {
            const double value = first[row + c];
            sums[c] += value;
            products[c] += value * second[row + c];
        }
    }
}

TILEWRIGHT_VECTORISED void sum_block(size_t positions, size_t channels, const float *first,
                                     const float *second, double *sums, double *products) {
    if (channels > 1) {
        sum_rows(positions, channels, first, second, sums, products);
        return;
    }
    // A single channel is cut into rows too, so that its sums fill vectors.
    std::array<double, line_floats> lane_sums{};
    std::array<double, line_floats> lane_products{};
    const size_t rest = positions % line_floats;
    sum_rows(positions / line_floats, line_floats, first, second, lane_sums.data(), lane_products.data());
    sum_rows(rest, 1, first + positions - rest, second + positions - rest, sums, products);
    *sums = std::accumulate(lane_sums.begin(), lane_sums.end(), *sums);
    *products = std::accumulate(lane_products.begin(), lane_products.end(), *products);
}

// The four factors of a channel lie `apart` from each other.
TILEWRIGHT_VECTORISED void scale_block(size_t positions, size_t channels, const float *source,
                                       const float *addend, const float *factors, size_t apart,
                                       float *__restrict result) {
    const float *centre = factors;
    const float *scale = centre + apart;
    const float *shift = scale + apart;
    const float *gain = shift + apart;
    const auto scaled = [&](size_t i, size_t c) {
        const float value = (source[i] - centre[c]) * scale[c] + shift[c];
        return addend == nullptr ? value : value + addend[i] * gain[c];
    };
    if (channels == 1) {
        for (size_t i = 0; i < positions; ++i) {
            result[i] = scaled(i, 0);
        }
        return;
    }
    for (size_t row = 0; row < positions * channels; row += channels) {
        for (size_t c = 0; c < channels; ++c) {
            result[row + c] = scaled(row + c, c);
        }
    }
}

}  // namespace

void sum_channels(NormShape shape, NormTensor first, NormTensor second, double *sums,
                  const tw_context &context) {
    const Blocks blocks(shape, first.is_planar && second.is_planar);
    const size_t channels = blocks.shape.channels;
    std::vector<double> partial(blocks.count() * 2 * channels);
    for_each_index(blocks.count(), context, [&](size_t index) {
        const Block block = blocks[index];
        double *own = &partial[index * 2 * channels];
        sum_block(block.positions, channels, Rows(first, blocks.shape, block).read(),
                  Rows(second, blocks.shape, block).read(), own, own + channels);
    });

    const size_t apart = shape.images * shape.channels;
    std::fill_n(sums, 2 * apart, 0.0);
    for (size_t index = 0; index < blocks.count(); ++index) {
        for (size_t kind = 0; kind < 2; ++kind) {
            double *total = sums + kind * apart + blocks[index].image * channels;
            std::transform(total, total + channels, &partial[(2 * index + kind) * channels], total,
                           std::plus{});
        }
    }
}

void scale_channels(NormShape shape, NormTensor source, NormTensor addend, const float *factors,
                    NormTensor result, const tw_context &context) {
    const Blocks blocks(shape,
                        source.is_planar && result.is_planar && (addend.data == nullptr || addend.is_planar));
    const size_t channels = blocks.shape.channels;
    for_each_index(blocks.count(), context, [&](size_t index) {
        const Block block = blocks[index];
        Rows(result, blocks.shape, block).write([&](float *rows) {
            scale_block(block.positions, channels, Rows(source, blocks.shape, block).read(),
                        Rows(addend, blocks.shape, block).read(), factors + block.image * channels,
                        shape.images * shape.channels, rows);
        });
    });
}

}  // namespace tilewright
