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

find_package(Boost 1.74 REQUIRED CONFIG)
add_executable(weft-pipeline pipeline/main.cpp)
target_link_libraries(weft-pipeline PRIVATE weft::weft Boost::headers)
weft_enable_warnings(weft-pipeline)

# The tests need the server. The tour does not, so it can be built without these libraries.
if(BUILD_TESTING)
  set(needed REQUIRED)
endif()
find_package(OpenSSL ${needed})
find_package(SQLite3 ${needed})
if(OpenSSL_FOUND AND SQLite3_FOUND)
  add_executable(weft-http-server
    http_server/main.cpp
    http_server/notes.cpp
    http_server/routes.cpp
    http_server/session.cpp)
  target_link_libraries(weft-http-server PRIVATE weft::weft Boost::headers OpenSSL::SSL
                                                 SQLite::SQLite3 nlohmann_json::nlohmann_json)
  weft_enable_warnings(weft-http-server)
endif()
