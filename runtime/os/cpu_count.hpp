#pragma once

namespace weft::detail {

/// How many CPUs the process can keep busy: the lesser of its affinity and its cgroup quota.
int available_cpus();

}  // namespace weft::detail
