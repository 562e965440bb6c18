"""Sinkhorn's scaling, with its gradient by hand. Autograd would add up a whole matrix for every step."""

from typing import Any

import torch
from torch import Tensor


def doubly_stochastic_form(matrix: Tensor, left: Tensor, right: Tensor, mask: Tensor, steps: int) -> Tensor:
    """`left @ P @ right`, where P is `matrix` with its columns and rows scaled in turn to sum to 1.

    `matrix` is `[..., n, n]` and positive, and only it gets a gradient. `mask` is 1 for the rows and columns
    that count, and 0 for padding.
    """
    shape = matrix.shape[:-1]
    vectors = (each.expand(shape).reshape(-1, 1, shape[-1]) for each in (left, right, mask))
    return _Form.apply(matrix.flatten(0, -3), *vectors, steps).view(shape[:-1])


class _Form(torch.autograd.Function):
    """Vectors are `[matrices, 1, n]`. Only the scales change, so that no step makes a matrix."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, left: Tensor, right: Tensor, mask: Tensor, steps: int) -> Tensor:
        transposed, padding, rows, columns = matrix.mT.contiguous(), 1 - mask, [mask], []
        for _ in range(steps):
            columns.append(mask / padding.baddbmm(rows[-1], matrix))
            rows.append(mask / padding.baddbmm(columns[-1], transposed))
        ctx.save_for_backward(matrix, transposed, left, right, torch.cat(rows, 1), torch.cat(columns, 1))
        return ((columns[-1] * right).bmm(transposed) * rows[-1] * left).sum((1, 2))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        matrix, transposed, left, right, rows, columns = ctx.saved_tensors
        scaled_left, scaled_right = rows[:, -1:] * left, columns[:, -1:] * right
        of_row, of_column = scaled_right.bmm(transposed) * left, scaled_left.bmm(matrix) * right
        # Each scale is the reciprocal of a sum, whose gradient is then minus the scale squared.
        slopes = zip((-rows[:, 1:].square()).split(1, 1), (-columns.square()).split(1, 1), strict=True)
        of_row_sums, of_column_sums = list[Tensor](), list[Tensor]()
        for row_slope, column_slope in reversed(list(slopes)):
            of_row_sums.insert(0, of_row * row_slope)
            through_rows = of_row_sums[0].bmm(matrix)
            of_column_sums.insert(
                0, (through_rows if of_column_sums else through_rows + of_column) * column_slope
            )
            of_row = of_column_sums[0].bmm(transposed)
        # Each use of the matrix adds an outer product, and one multiplication sums them all.
        by_row = torch.cat([scaled_left, *of_row_sums, rows[:, :-1]], 1)
        by_column = torch.cat([scaled_right, columns, *of_column_sums], 1)
        return (by_row * gradient[:, None, None]).mT.bmm(by_column), None, None, None, None
