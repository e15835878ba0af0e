#include "network/nodes.h"
#include "network/passes.h"

namespace tilewright::network {

// Whatever might have been the scores of attention, and is still here, will be stored.
void spell_out_products(Graph &graph) {
    graph.rewrite([&](Id id) {
        const Node &node = graph[id];
        Builder build(graph, node.name);
        return refusing_at(node.name, [&] {
            if (node.may_be_scores) {
                build.limit_elements(node.shape);
            }
            return node.is<op::Matmul>() ? build.matmul_as_convolution(node.inputs[0], node.inputs[1]) : id;
        });
    });
}

}  // namespace tilewright::network
