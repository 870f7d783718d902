//! Muon's orthogonalization, on spar's own matrix product.

use std::mem;

use spar_model::FloatKernel;

use crate::step::update_rule::{MatrixSize, NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, NORM_FLOOR};

/// The kernel needs the width of a product to be a multiple of this.
const BLOCK: usize = 16;

/// Holds the buffers from one matrix to the next.
pub(super) struct NewtonSchulz {
    kernel: FloatKernel,
    /// `[columns, rows]`
    transposed: Vec<f32>,
    /// These four are `[rows, rows]`.
    gram: Vec<f32>,
    factor: Vec<f32>,
    product: Vec<f32>,
    scratch: Vec<f32>,
}

impl NewtonSchulz {
    pub fn new(kernel: FloatKernel) -> Self {
        Self {
            kernel,
            transposed: Vec::new(),
            gram: Vec::new(),
            factor: Vec::new(),
            product: Vec::new(),
            scratch: Vec::new(),
        }
    }

    /// Writes `s · orthogonalize(matrix)` to `result`. Both are row-major, and their sides are multiples of 16.
    ///
    /// Each step multiplies `X` from the left by `F = a I + b G + c G²`, which turns `G = X Xᵀ` into `F G F`. So the
    /// steps need only small square matrices, and the wide one is multiplied once, by the product of all the `F`.
    pub fn orthogonalize(&mut self, matrix: &[f32], size: MatrixSize, result: &mut [f32]) {
        let MatrixSize { rows, columns } = size;
        assert!(rows.is_multiple_of(BLOCK) && columns.is_multiple_of(BLOCK), "Muon cannot update {size:?}");
        let Self { kernel, transposed, gram, factor, product, scratch } = self;
        for square in [&mut *gram, &mut *factor, &mut *product, &mut *scratch] {
            square.resize(rows * rows, 0.0);
        }
        transposed.resize(matrix.len(), 0.0);
        transpose(matrix, size, transposed);
        kernel.matrix_product(matrix, transposed, gram, rows);

        let trace: f32 = gram.iter().step_by(rows + 1).sum();
        let squared_norm = trace + NORM_FLOOR as f32;
        multiply_by(gram, squared_norm.recip());

        let [a, b, c] = NEWTON_SCHULZ.map(|coefficient| coefficient as f32);
        for step in 0..NEWTON_SCHULZ_STEPS {
            kernel.matrix_product(gram, gram, factor, rows);
            for (entry, linear) in factor.iter_mut().zip(gram.iter()) {
                *entry = b * linear + c * *entry;
            }
            for diagonal in factor.iter_mut().step_by(rows + 1) {
                *diagonal += a;
            }
            if step == 0 {
                product.copy_from_slice(factor);
                multiply_by(product, size.muon_scale() as f32 / squared_norm.sqrt());
            } else {
                kernel.matrix_product(factor, product, scratch, rows);
                mem::swap(product, scratch);
            }
            if step + 1 < NEWTON_SCHULZ_STEPS {
                kernel.matrix_product(factor, gram, scratch, rows);
                kernel.matrix_product(scratch, factor, gram, rows);
            }
        }
        kernel.matrix_product(product, matrix, result, columns);
    }
}

fn multiply_by(numbers: &mut [f32], factor: f32) {
    for number in numbers {
        *number *= factor;
    }
}

/// Works through a band of rows at a time, so that the lines that it reads stay in the cache.
fn transpose(matrix: &[f32], size: MatrixSize, transposed: &mut [f32]) {
    for (index, band) in matrix.chunks_exact(BLOCK * size.columns).enumerate() {
        for (column, target) in transposed.chunks_exact_mut(size.rows).enumerate() {
            for (row, entry) in target[index * BLOCK..][..BLOCK].iter_mut().enumerate() {
                *entry = band[row * size.columns + column];
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The rows have disjoint entries, so they are orthogonal, and their lengths are the singular values.
    #[test]
    fn singular_values_that_differ_sixteenfold_all_come_near_the_scale() {
        let size = MatrixSize { rows: 16, columns: 48 };
        let mut matrix = vec![0.0; size.rows * size.columns];
        for row in 0..size.rows {
            matrix[row * size.columns + 3 * row] = 1.0 + row as f32;
        }
        let mut result = vec![0.0; matrix.len()];
        NewtonSchulz::new(FloatKernel::best()).orthogonalize(&matrix, size, &mut result);
        for (&before, &after) in matrix.iter().zip(&result) {
            let share = f64::from(after) / size.muon_scale();
            if before == 0.0 {
                assert_eq!(after, 0.0);
            } else {
                assert!((0.65..1.25).contains(&share), "{before} became {share} of the scale");
            }
        }
    }
}
