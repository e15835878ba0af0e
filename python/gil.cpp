#include "python/gil.h"

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <chrono>

namespace tilewright {
namespace {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Each report may have to wait 5 ms for the GIL.
constexpr Seconds between_reports(0.1);

// When Python is exiting, it ends a daemon thread that asks for the GIL by unwinding its stack, which would
// abort the process in a destructor. Such a thread sleeps here instead, as it does by itself from Python 3.14
// on.
[[noreturn]] void sleep_for_ever() {
    while (true) {
        pause();
    }
}

struct Watch {
    PyObject *tell;
    std::chrono::time_point<Clock, Seconds> next_report;
    bool has_reported = false;
    WithoutGil released = {};

    // An exception stays set in the thread's state while the call winds up.
    bool must_stop(double done) {
        if (const bool is_due = Clock::now() >= next_report || (done == 1 && has_reported); !is_due) {
            return false;
        }
        const bool has_raised = released.with_gil([&] {
            return PyErr_CheckSignals() != 0 ||
                   !nanobind::steal(PyObject_CallFunction(tell, "d", done)).is_valid();
        });
        has_reported = true;
        next_report = Clock::now() + between_reports;
        return has_raised;
    }
};

}  // namespace

bool WithoutGil::with_gil(const std::function<bool()> &work) {
    take_back();
    bool result = false;
    try {
        result = work();
    } catch (...) {
        sleep_for_ever();
    }
    state_ = PyEval_SaveThread();
    return result;
}

void WithoutGil::take_back() {
    try {
        PyEval_RestoreThread(state_);
    } catch (...) {
        sleep_for_ever();
    }
}

bool watched_call(PyObject *tell, double quiet_seconds, tw_context &context,
                  const std::function<bool()> &call) {
    try {
        Watch watch = {tell, Clock::now() + Seconds(quiet_seconds)};
        context.user = &watch;
        context.progress = [](void *user, double done) {
            return static_cast<Watch *>(user)->must_stop(done) ? 1 : 0;
        };
        return call();
    } catch (const std::exception &) {
        if (PyErr_Occurred() != nullptr) {
            throw nanobind::python_error();
        }
        throw;
    }
}

}  // namespace tilewright
