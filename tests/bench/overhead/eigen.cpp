// Dense linear algebra with Eigen, whose kernels use vector registers and large alloca buffers.
#include <bit>
#include <cstdint>

#include <Eigen/Core>
#include <Eigen/LU>

#include "workloads.hpp"

namespace bench {

std::uint64_t solve_with_eigen() {
  constexpr int size = 96;
  auto random = repeatable_random();
  Eigen::MatrixXd factor(size, size);
  for (double& entry : factor.reshaped()) entry = static_cast<double>(random() % 1000) / 1000;

  double sum = 0;
  for (int round = 1; round <= 800; ++round) {
    Eigen::MatrixXd system = factor * factor;
    system.diagonal().array() += round;
    sum += system.partialPivLu().solve(Eigen::VectorXd::Ones(size)).sum();
  }
  return std::bit_cast<std::uint64_t>(sum);
}

}  // namespace bench
