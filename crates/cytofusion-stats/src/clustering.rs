//! Grouping profiles by their cosine similarities, and laying them out on a map.

use cytofusion_algebra::{dot_products, dot_products_f32, multiply, symmetric_eigen};
use itertools::Itertools;
use kodama::{Method, Step, linkage};

/// Scales a profile to length one, and returns the length that it had. One without a direction becomes zero.
pub fn normalise(profile: &mut [f32]) -> f64 {
    let square: f64 = profile.iter().map(|&value| f64::from(value).powi(2)).sum();
    let scale = square.sqrt().recip();
    profile
        .iter_mut()
        .for_each(|value| *value = if square.is_normal() { (f64::from(*value) * scale) as f32 } else { 0.0 });
    if square.is_normal() { square.sqrt() } else { 0.0 }
}

/// The cosine between every pair of rows of `profiles`, as a square matrix.
pub fn cosines(profiles: &[f32], width: usize) -> Vec<f32> {
    let mut units = profiles.to_vec();
    units.chunks_mut(width).for_each(|profile| _ = normalise(profile));
    let mut cosines = vec![0.0; (units.len() / width).pow(2)];
    dot_products_f32(&units, &units, width, &mut cosines);
    cosines
}

/// The order in which average linkage joins some items.
pub struct Dendrogram {
    count: usize,
    steps: Vec<Step<f32>>,
}

impl Dendrogram {
    /// Joins `count` items by average linkage. `similarities` has a row for each item.
    pub fn of(similarities: &[f32], count: usize) -> Self {
        let pairs = (0..count).flat_map(|item| &similarities[item * count..][item + 1..count]);
        let mut distances = Vec::with_capacity(count * count / 2);
        distances.extend(pairs.map(|similarity| 1.0 - similarity));
        Self { count, steps: linkage(&mut distances, count, Method::Average).steps().to_vec() }
    }

    /// The items under a node, from left to right. Nodes below `count` are items, and the others are steps.
    fn under(&self, node: usize) -> Vec<usize> {
        let mut items = Vec::new();
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            match node.checked_sub(self.count).map(|step| &self.steps[step]) {
                Some(step) => pending.extend([step.cluster2, step.cluster1]),
                None => items.push(node),
            }
        }
        items
    }

    /// The items, with those that were joined early side by side.
    pub fn leaves(&self) -> Vec<usize> {
        (self.count + self.steps.len()).checked_sub(1).map_or(Vec::new(), |root| self.under(root))
    }

    /// Whether a step joins two groups that are each tighter, by `gap`, than they are similar to one another.
    fn bridges_a_gap(&self, step: &Step<f32>, gap: f64) -> bool {
        let is_tight = |node: usize| {
            let last_join = node.checked_sub(self.count).map(|own| &self.steps[own]);
            last_join.is_some_and(|own| f64::from(step.dissimilarity - own.dissimilarity) >= gap)
        };
        is_tight(step.cluster1) && is_tight(step.cluster2)
    }

    /// Each item's cluster, counted from 1 with the largest first, when joining stops at `min_similarity`. With a `gap`,
    /// groups also stay apart if each is that much more similar within itself than to the other.
    pub fn cut(&self, min_similarity: f64, gap: Option<f64>) -> Vec<usize> {
        let similar = self.steps.partition_point(|step| f64::from(1.0 - step.dissimilarity) >= min_similarity);
        let mut is_root = vec![true; self.count];
        for step in &self.steps[..similar] {
            let is_bridge = gap.is_some_and(|gap| self.bridges_a_gap(step, gap));
            let is_joined = is_root[step.cluster1] && is_root[step.cluster2] && !is_bridge;
            if is_joined {
                is_root[step.cluster1] = false;
                is_root[step.cluster2] = false;
            }
            is_root.push(is_joined);
        }
        let clusters = is_root.iter().positions(|&is_root| is_root).map(|node| self.under(node));
        let mut numbers = vec![0; self.count];
        for (members, number) in clusters.sorted_by_key(|members| std::cmp::Reverse(members.len())).zip(1..) {
            members.into_iter().for_each(|item| numbers[item] = number);
        }
        numbers
    }
}

/// Two coordinates for each of `count` items, in which distances are as near those of the profiles as a plane allows.
pub fn principal_coordinates(similarities: &[f32], count: usize) -> Vec<[f64; 2]> {
    // A whole decomposition is cubic, and only two axes are wanted: they are found within a few times as many.
    const AXES: usize = 8;
    const ROUNDS: usize = 30;
    // An axis with a smaller share of the first one's square is made of rounding errors.
    const NOISE: f64 = 1e-11;
    if count == 0 {
        return Vec::new();
    }
    let means = similarities
        .chunks(count)
        .map(|row| row.iter().map(|&one| f64::from(one)).sum::<f64>() / count as f64)
        .collect_vec();
    let mean = means.iter().sum::<f64>() / count as f64;
    let centred =
        |item: usize, other: usize| f64::from(similarities[item * count + other]) - means[item] - means[other] + mean;

    let axes = AXES.min(count);
    let mut basis =
        (0..axes).cartesian_product(0..count).map(|(axis, other)| centred(axis * count / axes, other)).collect_vec();
    let mut next = basis.clone();
    let mut products = vec![0.0; axes * axes];
    let mut variances = Vec::new();
    for _ in 0..ROUNDS {
        // The axes have a mean of zero, so centring the product stands for centring the similarities.
        let narrow = basis.iter().map(|&value| value as f32).collect_vec();
        let mut product = vec![0.0; narrow.len()];
        dot_products_f32(&narrow, similarities, count, &mut product);
        for (axis, product) in next.chunks_mut(count).zip(product.chunks(count)) {
            let mean = product.iter().copied().map(f64::from).sum::<f64>() / count as f64;
            axis.iter_mut().zip(product).for_each(|(value, &own)| *value = f64::from(own) - mean);
        }
        dot_products(&next, &next, count, &mut products);
        let Some(eigen) = symmetric_eigen(&products, axes) else { return vec![[0.0; 2]; count] };
        multiply(&eigen.vectors, &next, axes, &mut basis);
        variances = eigen
            .values
            .iter()
            .map(|&square| if square > NOISE * eigen.values[0] { square.sqrt() } else { 0.0 })
            .collect();
        for (axis, &variance) in basis.chunks_mut(count).zip(&variances) {
            // An axis could point either way. It is turned toward its farthest item.
            let farthest = axis.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(1.0);
            axis.iter_mut()
                .for_each(|value| *value = if variance > 0.0 { *value / variance.copysign(farthest) } else { 0.0 });
        }
    }
    let place = |item: usize, axis: usize| {
        variances.get(axis).map_or(0.0, |variance| basis[axis * count + item] * variance.sqrt())
    };
    (0..count).map(|item| [place(item, 0), place(item, 1)]).collect()
}
