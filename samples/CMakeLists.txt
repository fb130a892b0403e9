find_package(nlohmann_json 3 REQUIRED)

# Linking weft::weft is all that a program needs: it brings the plugin, the headers and the runtime.
add_executable(weft-tour
  tour/child.cpp
  tour/json_report.cpp
  tour/json_scene.cpp
  tour/main.cpp
  tour/preemption_scenes.cpp
  tour/scheduler_scenes.cpp
  tour/stack_scenes.cpp)
target_link_libraries(weft-tour PRIVATE weft::weft nlohmann_json::nlohmann_json)

# The tour's JSON code again, without the plugin, to compare with.
add_executable(weft-tour-plain tour/json_report.cpp tour/plain_main.cpp)
target_link_libraries(weft-tour-plain PRIVATE nlohmann_json::nlohmann_json)

# The tour runs these from its own directory.
add_dependencies(weft-tour weft-tour-plain weft-maps)

weft_enable_warnings(weft-tour)
weft_enable_warnings(weft-tour-plain)

# An interpreter whose collector gets its roots from weft::stop_the_world.
add_executable(weft-lisp lisp/evaluate.cpp lisp/heap.cpp lisp/main.cpp lisp/syntax.cpp)
target_link_libraries(weft-lisp PRIVATE weft::weft)
weft_enable_warnings(weft-lisp)
