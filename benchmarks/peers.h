// What we are timed against.
#pragma once

#include <functional>
#include <string>

#include "harness/check/tensor.h"

namespace tilewright {

struct Peer {
    std::string implementation;
    std::function<void()> run;
    double setup_seconds = 0;  // Choosing and generating its code, and reordering the weights.
};

std::string onednn_version();
int64_t onednn_library_bytes();

// oneDNN in the problem's type, in the layouts that it prefers, with weights reordered beforehand. It pads
// with zeros whatever the problem's `padding_mode`. With `count_reorders`, each run also converts from and to
// the problem's layout.
Peer onednn_peer(const Convolution &problem, const Operands &operands, int threads, bool count_reorders);

// A memcpy that reads and writes so many bytes in all, cut evenly among the threads.
Peer copy_peer(size_t moved_bytes, int threads);

}  // namespace tilewright
