// What the Python package takes from C++. tilewright/_core.pyi describes it.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>

#include "compiler/cache/cache.h"
#include "compiler/loader.h"
#include "network/reader.h"
#include "problem/dynamic.h"
#include "problem/operands.h"
#include "problem/text.h"
#include "problem/vocabulary.h"
#include "python/fingerprint.h"
#include "python/gil.h"
#include "python/memory.h"
#include "python/norms.h"
#include "python/openmp.h"
#include "runtime/cpus.h"
#include "runtime/os_linux.h"

namespace tilewright {
namespace {

namespace nb = nanobind;
using Address = uintptr_t;
using Threads = std::pair<int, bool>;  // How many, and whether they are OpenMP's.

using Bytes = nb::ndarray<const uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

std::string_view text_of(const Bytes &bytes) {
    return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

using Released = nb::call_guard<WithoutGil>;

template <typename Element = void>
Element *pointer(Address address) {
    return std::bit_cast<Element *>(address);
}

std::vector<void *> pointers(const std::vector<Address> &addresses) {
    std::vector<void *> all(addresses.size());
    std::ranges::transform(addresses, all.begin(), pointer<void>);
    return all;
}

std::vector<Passed> passed(const std::vector<Address> &addresses) {
    std::vector<Passed> all(addresses.size());
    std::ranges::transform(addresses, all.begin(), [](Address one) { return Passed{Passed::number, one}; });
    return all;
}

tw_context context_for(Threads threads) {
    tw_context context = context_with_threads(threads.first);
    share_scratch(context);
    if (threads.second) {
        run_on_openmp(context);
    }
    return context;
}

// Gives the fields of `_arrays.Tensor`, by name. A blocked tensor has no strides, and is seen as one axis.
nb::dict described(const std::vector<Operand> &operands) {
    const auto tuple = [](const Sizes &sizes) {
        return nb::tuple(nb::cast(Shape(sizes.begin(), sizes.end())));
    };
    nb::dict all;
    for (const Operand &operand : operands) {
        const bool is_blocked = operand.strides.empty();
        all[operand.name.c_str()] =
            operand.is_absent() || operand.role == Role::packed
                ? nb::object(nb::none())
                : nb::make_tuple(tuple(is_blocked ? Sizes{operand.elements} : operand.shape),
                                 tuple(is_blocked ? Sizes{1} : operand.strides),
                                 word_for(operand.type, dtype_words), operand.is_written());
    }
    return all;
}

constexpr nb::dlpack::dtype bfloat16 = {static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat), 16, 1};

// The same memory, as another framework and type.
template <typename Framework, typename Array>
nb::object viewed(const Array &array, nb::dlpack::dtype type) {
    const std::vector<size_t> shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
    const void *data = array.data();
    auto *kept = new Array(array);
    const nb::capsule owner(kept, [](void *held) noexcept { delete static_cast<Array *>(held); });
    return nb::cast(nb::ndarray<Framework>(const_cast<void *>(data), shape.size(), shape.data(), owner,
                                           array.stride_ptr(), type),
                    nb::rv_policy::reference);
}

uint64_t fingerprint_at(Address address, size_t bytes, Threads threads) {
    return fingerprint({pointer<std::byte>(address), bytes}, context_for(threads));
}

std::vector<int> allowed_cpus() {
    cpu_set_t allowed;
    tw_allowed_cpus(&allowed);
    std::vector<int> cpus;
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (CPU_ISSET(cpu, &allowed)) {
            cpus.push_back(cpu);
        }
    }
    return cpus;
}

void define_problem(nb::module_ &module) {
    nb::class_<Problem>(module, "Problem")
        .def("__init__",
             [](Problem *self, std::string_view text) { new (self) Problem(parse_problem(text)); })
        .def("__str__", [](const Problem &self) { return to_text(self); })
        .def_prop_ro("op", [](const Problem &self) { return self->name(); })
        .def_prop_ro("is_dynamic", [](const Problem &self) { return self->is_dynamic(); })
        .def_prop_ro("call_operands",
                     [](const Problem &self) { return described(typical(self)->operands()); })
        .def_prop_ro("pack_operands", [](const Problem &self) { return described(typical(self)->weights()); })
        .def("typical", typical<Problem>)
        .def("at", at_sizes);
}

void define_functions(nb::module_ &module) {
    nb::class_<KernelFunctions>(module, "Functions")
        .def("packed_bytes", [](const KernelFunctions &self) { return self.packed_size(); })
        .def(
            "pack",
            [](const KernelFunctions &self, std::array<Address, 3> weights, Address packed, Threads threads) {
                const tw_context context = context_for(threads);
                require_ok(self.pack({pointer(weights[0]), pointer(weights[1]), pointer(weights[2])},
                                     pointer(packed), &context));
            },
            Released())
        .def(
            "call",
            [](const KernelFunctions &self, const std::vector<Address> &addresses, Threads threads) {
                const tw_context context = context_for(threads);
                require_ok(self.call(pointers(addresses), &context));
            },
            Released());
    module.def("load", load_kernel);
    module.def("require_loadable_in", require_loadable_in);
}

template <typename Functions>
void construct(Functions *self, const SharedLibrary &library, const std::string &name, const Shape &shape) {
    new (self) Functions(caller_of(library), name, shape);
}

void define_network(nb::module_ &module) {
    nb::class_<SharedLibrary>(module, "SharedLibrary")
        .def(nb::init<const std::filesystem::path &>())
        .def("metadata", [](const SharedLibrary &self, const std::string &name) {
            nb::dict all;
            for (const auto &[key, value] : network_metadata(self, name)) {
                all[nb::bytes(key.data(), key.size())] = nb::bytes(value.data(), value.size());
            }
            return all;
        });
    nb::class_<ShapedFunctions>(module, "ShapedFunctions")
        .def("workspace_bytes",
             [](const ShapedFunctions &self, Threads threads) {
                 const tw_context context = context_for(threads);
                 return self.workspace_bytes(&context);
             })
        .def("output_shapes", &ShapedFunctions::output_shapes);
    nb::class_<NetworkFunctions, ShapedFunctions>(module, "NetworkFunctions")
        .def("__init__", construct<NetworkFunctions>)
        .def("packed_bytes", &NetworkFunctions::packed_bytes)
        .def(
            "pack",
            [](const NetworkFunctions &self, const Bytes &weights_file, Address packed, Threads threads) {
                const tw_context context = context_for(threads);
                self.pack(text_of(weights_file), pointer(packed), &context);
            },
            Released())
        .def("call",
             [](const NetworkFunctions &self, const std::vector<Address> &addresses, Threads threads,
                int64_t seed, nb::handle tell, double quiet_seconds) {
                 tw_context context = context_for(threads);
                 context.seed = seed;
                 return watched_call(tell.ptr(), quiet_seconds, context,
                                     [&] { return self.call(passed(addresses), &context); });
             })
        .def("input_shapes", &NetworkFunctions::input_shapes);
}

void define_stream(nb::module_ &module) {
    module.attr("STREAM_END") = int64_t{TW_STREAM_END};
    nb::class_<StreamFunctions, ShapedFunctions>(module, "StreamFunctions")
        .def("__init__", construct<StreamFunctions>)
        .def("state_bytes", &StreamFunctions::state_bytes)
        .def(
            "start",
            [](const StreamFunctions &self, Address state, const std::vector<Address> &tensors,
               Threads threads) {
                const tw_context context = context_for(threads);
                self.start({Passed::number, state}, passed(tensors), &context);
            },
            Released())
        .def("lengths", [](const StreamFunctions &self, Address state, int64_t length,
                           size_t outputs) { return self.lengths({Passed::number, state}, length, outputs); })
        .def(
            "advance",
            [](const StreamFunctions &self, Address state, int64_t length,
               const std::vector<Address> &tensors, size_t outputs, Threads threads) {
                const tw_context context = context_for(threads);
                self.advance({Passed::number, state}, length, passed(tensors), outputs, &context);
            },
            Released());
}

// If there is no cache that can be used, the tool will say why when it runs.
Cache users_cache() {
    Cache cache;
    if (const std::filesystem::path folder = Cache::default_folder(); !folder.empty()) {
        is_accepted([&] { cache = Cache(absolute(folder), Cache::default_most_bytes()); });
    }
    return cache;
}

void define_cache(nb::module_ &module) {
    nb::class_<Cache::Found>(module, "Found")
        .def_ro("file", &Cache::Found::file)
        .def_prop_ro("content", [](const Cache::Found &self) {
            return nb::ndarray<nb::numpy, const uint8_t>(self.content.data(), {self.content.size()});
        });
    nb::class_<Cache>(module, "Cache")
        .def("for_weights", &Cache::for_weights)
        .def("find", &Cache::find, Released())
        .def(
            "keep",
            [](const Cache &self, const std::string &recipe, const Bytes &content) {
                self.keep(recipe, text_of(content));
            },
            Released())
        .def("trim", &Cache::trim, Released());
    module.def("users_cache", users_cache);
}

void define_norms(nb::module_ &module) {
    using Sizes = std::array<size_t, 3>;
    using Placed = std::pair<Address, bool>;  // A tensor, and whether it is planar.
    static constexpr auto tensor = [](Placed given) {
        return NormTensor{pointer<float>(given.first), given.second};
    };
    module.def(
        "sum_channels",
        [](Sizes sizes, Placed first, Placed second, Address sums, Threads threads) {
            sum_channels({sizes[0], sizes[1], sizes[2]}, tensor(first), tensor(second), pointer<double>(sums),
                         context_for(threads));
        },
        Released());
    module.def(
        "scale_channels",
        [](Sizes sizes, Placed source, Placed addend, Address factors, Placed result, Threads threads) {
            scale_channels({sizes[0], sizes[1], sizes[2]}, tensor(source), tensor(addend),
                           pointer<float>(factors), tensor(result), context_for(threads));
        },
        Released());
}

}  // namespace
}  // namespace tilewright

NB_MODULE(_core, module) {
    using namespace tilewright;
    nb::set_leak_warnings(false);  // PyTorch keeps models alive past the interpreter's end.
    const nb::exception<Refusal> refusal(module, "Refusal", PyExc_ValueError);
    module.attr("LONGEST_NETWORK_FILE") = network::longest_file;
    define_problem(module);
    define_functions(module);
    define_cache(module);
    define_network(module);
    define_stream(module);
    define_norms(module);
    module.def("adopt_openmp_of", adopt_openmp_of);
    module.def("ask_for_huge_pages",
               [](Address address, size_t bytes) { ask_for_huge_pages(pointer(address), bytes); });
    module.def("fingerprint", fingerprint_at, Released());
    module.def("allowed_cpus", allowed_cpus);
    module.def("usable_cpus", tw_usable_cpus);
    module.def("to_numpy", [](const nb::ndarray<nb::ro> &array) {
        const bool is_bfloat16 = array.dtype() == bfloat16;
        return nb::make_tuple(viewed<nb::numpy>(array, is_bfloat16 ? nb::dtype<uint16_t>() : array.dtype()),
                              is_bfloat16);
    });
    module.def("is_writable", [](nb::handle array) {
        nb::ndarray<> writable;
        return nb::try_cast(array, writable, /*convert=*/false);
    });
    module.def("as_bfloat16",
               [](const nb::ndarray<uint16_t> &bits) { return viewed<nb::array_api>(bits, bfloat16); });
}
