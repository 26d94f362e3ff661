// Some vector kernels include the cube unit's header, and use only its namespace.
#pragma once
namespace matmul = AscendC;
