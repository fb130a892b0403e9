// What a snippet in the manual may take for granted.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>
#include <weft/net.hpp>
#include <weft/weft.hpp>

using namespace std::chrono_literals;
