//! Adjustments for testing many hypotheses at once.

/// The p-value times the number of tests, at most 1.
pub fn bonferroni(p_value: f64, tests: usize) -> f64 {
    (p_value * tests as f64).min(1.0)
}

/// Benjamini and Hochberg's q-values, in the order of `p_values`.
pub fn benjamini_hochberg(p_values: &[f64]) -> Vec<f64> {
    let mut ascending: Vec<usize> = (0..p_values.len()).collect();
    ascending.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut q_values = vec![0.0; p_values.len()];
    let mut min_q = 1.0_f64;
    for (rank, &index) in ascending.iter().enumerate().rev() {
        min_q = min_q.min(p_values[index] * p_values.len() as f64 / (rank + 1) as f64);
        q_values[index] = min_q;
    }
    q_values
}

/// Like [`benjamini_hochberg`], but `None` stands for a hypothesis that was not tested and does not count.
pub fn benjamini_hochberg_of_some(p_values: impl Iterator<Item = Option<f64>> + Clone) -> Vec<Option<f64>> {
    let mut q_values = benjamini_hochberg(&p_values.clone().flatten().collect::<Vec<_>>()).into_iter();
    p_values.map(|p_value| p_value.and_then(|_| q_values.next())).collect()
}

/// Simes's p-value for the hypothesis that none of some tests has an effect. `None` if there are no tests.
pub fn simes(p_values: &[f64]) -> Option<f64> {
    benjamini_hochberg(p_values).into_iter().reduce(f64::min)
}

/// Benjamini and Hochberg's q-values, where the tests that are `apart` are adjusted separately from the rest. Positive
/// controls would otherwise lower the q-values of the rest.
pub fn q_values_apart(p_values: &[Option<f64>], apart: &[bool]) -> Vec<Option<f64>> {
    let [of_others, of_apart] = [false, true].map(|family| {
        benjamini_hochberg_of_some(p_values.iter().zip(apart).map(|(p, &is)| p.filter(|_| is == family)))
    });
    of_others.into_iter().zip(of_apart).map(|(other, apart)| other.or(apart)).collect()
}
