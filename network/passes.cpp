#include "network/passes.h"

#include <array>

namespace tilewright::network {
namespace {

struct Pass {
    std::string_view name;
    void (*run)(Graph &);
};

constexpr auto passes = std::to_array<Pass>({
    {"simplify", simplify},
    {"find attention", find_attention},
    {"spell out products", spell_out_products},
    {"recognise", recognise},
    {"sink transposes", sink_transposes},
    {"keep bytes", keep_bytes},
    {"recognise more", recognise},
    {"fold into convolutions", fold_into_convolutions},
    {"keep more bytes", keep_bytes},
    {"find integer convolutions", find_integer_convolutions},
    {"normalise bytes", normalise_bytes},
    {"spell out quantisers", spell_out_quantisers},
    {"find reduced ranges", find_reduced_ranges},
    {"fuse results", fuse_results},
    {"spell out norms", spell_out_norms},
    {"fuse the norms' steps", fuse_results},
    {"fuse across bytes", fuse_across_bytes},
    {"fuse inputs", fuse_inputs},
    {"shorten requantising", shorten_requantising},
});

}  // namespace

Program compile(Graph graph, const GraphObserver &observe, const Cutting &cutting) {
    const auto show = [&](std::string_view pass) { observe ? observe(pass, graph) : void(); };
    show("read");
    for (const auto &[name, run] : passes) {
        run(graph);
        show(name);
    }
    return lower(graph, cutting);
}

}  // namespace tilewright::network
