// Writes one fp32 matrix twice: as plain.pt, and as the transposed view of a stored matrix in transposed.pt.
//   bench-make-matrix OUT ROWS COLUMNS

#include "tests/support/synthetic.h"

int main(int argc, char** argv) {
    using namespace lens::testing;
    if (argc != 4) return 2;
    const lens::fs::path out = argv[1];
    const int64_t rows = std::stoi(argv[2]);
    const int64_t columns = std::stoi(argv[3]);
    Py::dict({{"weight", Py::tensor({rows, columns}, noise(1))}}).save(out / "plain.pt");
    Py::dict({{"weight", Py::transposed(columns, rows, noise(1))}}).save(out / "transposed.pt");
}
