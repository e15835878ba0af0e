#include <csignal>
#include <cstdio>

#include "cli/console.h"
#include "cli/verbs.h"
#include "compiler/model.h"

int main(int argc, char **argv) {
    using namespace tilewright;
    try {
        const ExitStatus status = run_command(argc, argv);
        if (std::fflush(stdout) == 0 && std::ferror(stdout) == 0) {
            return status;
        }
        warn("cannot write to standard output");
    } catch (const ImportReport &report) {
        warn(report.what());
        return exit_refused;
    } catch (const Refusal &refusal) {
        warn(abridged(refusal.what()));
        return exit_refused;
    } catch (const Interrupted &interrupt) {
        show_status("");
        return std::raise(interrupt.signal);
    } catch (const std::exception &fault) {
        warn(fault.what());
    }
    return exit_failure;
}
