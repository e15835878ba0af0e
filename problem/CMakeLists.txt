tilewright_library(problem
    SOURCES layout.cpp list.cpp narrow_float.cpp parse.cpp print.cpp shapes.cpp validate.cpp words.cpp
    USES fmt::fmt)
set_source_files_properties(narrow_float.cpp PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O2>)
