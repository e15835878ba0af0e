// Lets other Python threads run during a call, and Python itself hear how a long one is going.
#pragma once

#include <Python.h>

#include <functional>

#include "runtime/types.h"

namespace tilewright {

class WithoutGil {
public:
    WithoutGil() = default;
    WithoutGil(const WithoutGil &) = delete;
    WithoutGil &operator=(const WithoutGil &) = delete;
    ~WithoutGil() { take_back(); }

    // Holds the GIL while the work runs, which must not throw.
    bool with_gil(const std::function<bool()> &work);

private:
    void take_back();

    PyThreadState *state_ = PyEval_SaveThread();
};

// Runs a call that uses the context, without the GIL. Once the quiet has passed, it runs signals' handlers
// and calls `tell` with the share that is done, a few times a second and at the end. If either raises an
// exception, it cancels the call and raises that.
bool watched_call(PyObject *tell, double quiet_seconds, tw_context &context,
                  const std::function<bool()> &call);

}  // namespace tilewright
