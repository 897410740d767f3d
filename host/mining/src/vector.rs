//! Arithmetic on embeddings.

pub fn dot(left: &[f32], right: &[f32]) -> f32 {
    let ((left, left_rest), (right, right_rest)) =
        (left.as_chunks::<16>(), right.as_chunks::<16>());
    let mut sums = [0f32; 16];
    for (left, right) in left.iter().zip(right) {
        sums = std::array::from_fn(|lane| sums[lane] + left[lane] * right[lane]);
    }
    sums.iter().sum::<f32>() + left_rest.iter().zip(right_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// The unit vector along the sum of `vectors`.
pub fn midway<'a>(vectors: impl IntoIterator<Item = &'a [f32]>) -> Vec<f32> {
    pooled(vectors.into_iter().map(|vector| (1.0, vector)))
}

/// The same, with a weight for each.
pub fn pooled<'a>(vectors: impl IntoIterator<Item = (f32, &'a [f32])>) -> Vec<f32> {
    let mut sum = Vec::new();
    for (weight, vector) in vectors {
        sum.resize(vector.len(), 0.0);
        sum.iter_mut().zip(vector).for_each(|(sum, value)| *sum += weight * value);
    }
    let length = dot(&sum, &sum).sqrt().max(f32::MIN_POSITIVE);
    sum.iter().map(|value| value / length).collect()
}
