// A pipeline of a user's own: it scales an image, runs two convolutions over it, and takes the magnitude. The
// first convolution is Tilewright's definition, fused with its neighbours and scheduled here. The second is a
// tuned kernel.
#include <Halide.h>

#include "generators/definitions.h"
#include "problem/text.h"

namespace {

class Edges : public Halide::Generator<Edges> {
public:
    Input<Buffer<uint8_t, 2>> image{"image"};
    Input<Buffer<float, 4>> filters{"filters"};  // (x, y, input channel, output channel)
    Input<const void *> packed_mix{"packed_mix"};
    Output<Buffer<float, 2>> edges{"edges"};

    void generate() {
        const Var x("x"), y("y"), c("c"), n("n");
        Func scaled("scaled");
        scaled(x, y, c, n) = cast<float>(image(x, y)) / 255;

        const tilewright::Problem problem = tilewright::parse_problem(
            "conv input=1x1x48x64 weight=8x1x3x3 padding=1 padding_mode=replicate activation=relu");
        tilewright::SumOfProducts features = tilewright::conv(problem, scaled, filters);

        Func mixed("mixed");
        mixed.define_extern("mix_stage", {features.output, Expr(packed_mix)}, Float(32), {x, y, c, n});
        edges(x, y) = abs(mixed(x, y, 0, 0));

        // A definition's variables have these names too, so we can schedule its stages like our own.
        features.output.compute_root().parallel(y).vectorize(x, natural_vector_size<float>());
        features.source.compute_at(features.output, y);

        // A tuned kernel reads and writes whole tensors.
        mixed.compute_root().bound(x, 0, 64).bound(y, 0, 48).bound(c, 0, 1).bound(n, 0, 1);
    }
};

}  // namespace

HALIDE_REGISTER_GENERATOR(Edges, edges)
