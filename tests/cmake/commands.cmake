# Runs commands for a test, in the folder WORK.

# Sets `output` and `status`.
function(attempt)
    execute_process(COMMAND ${ARGN} WORKING_DIRECTORY "${WORK}"
                    OUTPUT_VARIABLE output ERROR_VARIABLE output RESULT_VARIABLE status)
    return(PROPAGATE output status)
endfunction()

function(expect condition_text)
    if(NOT (${ARGN}))
        message(FATAL_ERROR "expected ${condition_text}; the last command printed:\n${output}")
    endif()
endfunction()

function(run)
    attempt(${ARGN})
    expect("success" status EQUAL 0)
    return(PROPAGATE output)
endfunction()
