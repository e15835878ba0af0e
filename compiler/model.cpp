#include "compiler/model.h"

#include <fstream>

#include "compiler/toolchain/programs.h"
#include "network/reader.h"
#include "support/files.h"
#include "support/json_reading.h"
#include "support/processes.h"

namespace tilewright {

std::span<const EmbeddedFile> importer_files();

namespace {

namespace fs = std::filesystem;

constexpr int python_refused = 2;
constexpr int python_lacks_onnx = 3;
constexpr std::string_view importer_main = R"(import sys
if sys.version_info < (3, 10):
    sys.exit(3)
try:
    import onnx
except ImportError:
    sys.exit(3)
if tuple(map(int, onnx.__version__.split(".")[:2])) < (1, 19):
    sys.exit(3)
from importer.command import main
sys.exit(main())
)";

// Python may have printed warnings before it.
[[noreturn]] void pass_on_refusal(const std::string &printed) {
    constexpr std::string_view heading = "\ntilewright: ";
    const size_t start = ('\n' + printed).rfind(heading);
    const std::string message(trimmed(
        std::string_view(printed).substr(start == std::string::npos ? 0 : start + heading.size() - 1)));
    if (message.find('\n') != std::string::npos) {
        throw ImportReport(message);
    }
    throw Refusal(message);
}

// It also gives the model's own names for its inputs and outputs.
network::Graph import_onnx(const ModelRequest &request, std::vector<std::string> &names) {
    const fs::path python = find_python();
    if (python.empty()) {
        refuse("{}: reading ONNX needs python3 on the PATH, or a Python that TILEWRIGHT_PYTHON names",
               printable(request.file));
    }
    const InterruptScope interrupt_scope;
    const TemporaryFolder work;
    const fs::path written = work.path() / "model.network";
    write_embedded(importer_files(), work.path());
    write_file(work.path() / "__main__.py", importer_main);

    std::vector<std::string> command = {python, work.path(), "--network=" + written.string(),
                                        "--names=" + (work.path() / "names.json").string()};
    for (const auto &[flag, values] :
         {std::pair("--input=", &request.shapes), std::pair("--constant=", &request.constants),
          std::pair("--from=", &request.starts), std::pair("--to=", &request.ends)}) {
        for (const std::string &value : *values) {
            command.push_back(flag + value);
        }
    }
    command.insert(command.end(), {"--", request.file});
    const Outcome outcome = run_program(command);
    if (outcome.exit_status == python_lacks_onnx) {
        refuse(
            "{0}: reading ONNX needs Python 3.10 and the onnx package 1.19, or later ones; run "
            "{1} -m pip install --upgrade onnx, or name another Python in TILEWRIGHT_PYTHON",
            printable(request.file), printable(python.string()));
    }
    if (outcome.exit_status == python_refused) {
        pass_on_refusal(outcome.text);
    }
    if (!outcome.succeeded()) {
        throw std::runtime_error(fmt::format("the importer failed: {}", trimmed(outcome.text)));
    }
    Json::parse(read_file(work.path() / "names.json")).get_to(names);
    return refusing_at(printable(request.file), [&] { return network::read_network(written, ""); });
}

// ONNX files are protocol buffers, which start with their version as field 1. A pipe cannot be read twice.
bool is_onnx(const fs::path &path) {
    constexpr int first_field = 0x08;
    return lowercase(path.extension().string()) == ".onnx" ||
           (fs::is_regular_file(path) && std::ifstream(path).get() == first_field);
}

network::Graph read_model(const ModelRequest &request, std::vector<std::string> &names) {
    if (is_onnx(request.file)) {
        return import_onnx(request, names);
    }
    if (!request.shapes.empty() || !request.starts.empty() || !request.ends.empty()) {
        refuse("{}: --input NAME=SHAPE, --from and --to are for ONNX models; a network file states its own",
               printable(request.file));
    }
    if (!request.constants.empty()) {
        refuse("{}: --constant is for ONNX models; in a network file, make the input a weight",
               printable(request.file));
    }
    return network::read_network(request.file, printable(request.file));
}

}  // namespace

network::Program lower_model(const ModelRequest &request, const network::Precision &precision,
                             const network::GraphObserver &observe) {
    std::vector<std::string> names;
    network::Graph graph = read_model(request, names);
    graph.precision = precision;
    network::Program program = refusing_at(printable(request.file), [&] {
        return network::compile(std::move(graph), observe, request.cutting);
    });
    program.model_names = std::move(names);
    return program;
}

}  // namespace tilewright
