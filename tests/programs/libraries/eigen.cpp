// Eigen: vector registers in long call-free loops, over-aligned frames and large allocas.
//
// RUN: %compare(16)

#include <eigen3/Eigen/Core>
#include <eigen3/Eigen/LU>

#include "workload.h"

void workload(int seed, FILE* report) {
  constexpr int size = 40;
  const Eigen::MatrixXd matrix =
      Eigen::MatrixXd::NullaryExpr(size, size, [seed](long row, long column) {
        return static_cast<double>((row * 31 + column * 17 + seed) % 23) / 8 +
               (row == column ? 9 : 0);
      });
  const Eigen::MatrixXd square = matrix * matrix;
  spin_until_tick();
  Eigen::Matrix4d corner = square.topLeftCorner<4, 4>();
  for (int round = 0; round < 101; ++round) corner = corner.inverse().eval();
  fprintf(report, "%a %a %a\n", square.sum(), corner.determinant(),
          (matrix.array() / 9).exp().sum());
}
