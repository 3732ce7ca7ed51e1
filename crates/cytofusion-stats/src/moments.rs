//! Sums, variances and covariances of values that come a slice at a time. No value is taken to be missing.

use multiversion::multiversion;

use crate::values::Values;

/// The number of independent sums, which the compiler keeps in vector registers.
const LANES: usize = 16;

/// The count, the means and the sums of products about the means, of pairs x and y.
///
/// ```
/// use cytofusion_stats::{Moments, Values};
///
/// let mut moments = Moments::of(Values::F64(&[1.0, 2.0]));
/// moments.merge(Moments::of(Values::F32(&[6.0])));
/// assert_eq!((moments.count, moments.means[0], moments.squares[0]), (3.0, 3.0, 14.0));
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Moments {
    pub count: f64,
    pub means: [f64; 2],
    pub squares: [f64; 2],
    pub products: f64,
}

impl Moments {
    /// The moments of x alone.
    pub fn of(x: Values) -> Self {
        match x {
            Values::F32(x) => single(x),
            Values::F64(x) => single(x),
        }
    }

    /// The moments of the pairs of `x` and `y`, which must be equally long.
    pub fn of_pairs(x: Values, y: Values) -> Self {
        match (x, y) {
            (Values::F32(x), Values::F32(y)) => pairs(x, y),
            (Values::F32(x), Values::F64(y)) => pairs(x, y),
            (Values::F64(x), Values::F32(y)) => pairs(x, y),
            (Values::F64(x), Values::F64(y)) => pairs(x, y),
        }
    }

    /// Adds one pair (Welford 1962).
    #[inline]
    pub fn add(&mut self, x: f64, y: f64) {
        let steps = [x - self.means[0], y - self.means[1]];
        let share = 1.0 / (self.count + 1.0);
        let weight = self.count * share;
        for (axis, step) in steps.into_iter().enumerate() {
            self.means[axis] += step * share;
            self.squares[axis] += step * weight * step;
        }
        self.products += steps[0] * weight * steps[1];
        self.count += 1.0;
    }

    /// Adds the values that `other` sums up (Chan, Golub and LeVeque 1979).
    pub fn merge(&mut self, other: Self) {
        if self.count == 0.0 || other.count == 0.0 {
            return *self = if self.count == 0.0 { other } else { *self };
        }
        let share = other.count / (self.count + other.count);
        let steps = [0, 1].map(|axis| other.means[axis] - self.means[axis]);
        for (axis, step) in steps.into_iter().enumerate() {
            self.means[axis] += step * share;
            self.squares[axis] += other.squares[axis] + step * step * self.count * share;
        }
        self.products += other.products + steps[0] * steps[1] * self.count * share;
        self.count += other.count;
    }

    /// Makes the moments from sums of the distances from `origin`. With one of the values as the origin little cancels,
    /// and equal values have no spread at all.
    fn from_sums(count: usize, origin: [f64; 2], [x, y, xx, yy, xy]: [f64; 5]) -> Self {
        let count = count as f64;
        let about_mean = |sum: f64, squares: f64| (squares - sum * sum / count).clamp(0.0, f64::INFINITY);
        Self {
            count,
            means: [origin[0] + x / count, origin[1] + y / count],
            squares: [about_mean(x, xx), about_mean(y, yy)],
            products: xy - x * y / count,
        }
    }
}

impl Values<'_> {
    /// The sum of all the values. Nothing is left out as missing, so a NaN makes the sum NaN.
    pub fn sum(self) -> f64 {
        match self {
            Self::F32(values) => total(values),
            Self::F64(values) => total(values),
        }
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn total<T: Copy + Into<f64>>(values: &[T]) -> f64 {
    sums(values, values, |x, _| [x])[0]
}

#[multiversion(targets("x86_64+avx2"))]
fn single<T: Copy + Into<f64>>(values: &[T]) -> Moments {
    let Some(origin) = values.first().map(|&first| first.into()) else { return Moments::default() };
    let [x, xx] = sums(values, values, |x, _| [x - origin, (x - origin) * (x - origin)]);
    Moments::from_sums(values.len(), [origin, 0.0], [x, 0.0, xx, 0.0, 0.0])
}

#[multiversion(targets("x86_64+avx2"))]
fn pairs<X: Copy + Into<f64>, Y: Copy + Into<f64>>(xs: &[X], ys: &[Y]) -> Moments {
    let Some(origin) = xs.first().zip(ys.first()).map(|(&x, &y)| [x.into(), y.into()]) else {
        return Moments::default();
    };
    let terms = |x: f64, y: f64| {
        let (x, y) = (x - origin[0], y - origin[1]);
        [x, y, x * x, y * y, x * y]
    };
    Moments::from_sums(xs.len(), origin, sums(xs, ys, terms))
}

#[inline(always)]
fn sums<X: Copy + Into<f64>, Y: Copy + Into<f64>, const N: usize>(
    xs: &[X],
    ys: &[Y],
    terms: impl Fn(f64, f64) -> [f64; N],
) -> [f64; N] {
    let (xs, last_xs) = xs.as_chunks::<LANES>();
    let (ys, last_ys) = ys.as_chunks::<LANES>();
    let mut sums = [[0.0; LANES]; N];
    for (xs, ys) in xs.iter().zip(ys) {
        for lane in 0..LANES {
            sums.iter_mut().zip(terms(xs[lane].into(), ys[lane].into())).for_each(|(sums, term)| sums[lane] += term);
        }
    }
    // Adding by halves keeps short slices from waiting on one long chain.
    let halves = |lanes: [f64; LANES]| {
        let fours: [f64; 4] =
            std::array::from_fn(|lane| (lanes[lane] + lanes[lane + 8]) + (lanes[lane + 4] + lanes[lane + 12]));
        (fours[0] + fours[2]) + (fours[1] + fours[3])
    };
    let mut halved = [0.0; N];
    halved.iter_mut().zip(sums).for_each(|(sum, lanes)| *sum = halves(lanes));
    let mut sums = halved;
    for (&x, &y) in last_xs.iter().zip(last_ys) {
        sums.iter_mut().zip(terms(x.into(), y.into())).for_each(|(sum, term)| *sum += term);
    }
    sums
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn any_split_gives_the_moments_that_whole_numbers_do() {
        let mut random = ChaCha8Rng::seed_from_u64(1);
        for count in [1, 2, 17, 500] {
            let pairs: Vec<(i128, i128)> =
                (0..count).map(|_| (1_000_000 + random.random_range(0..9), random.random_range(-9..9))).collect();
            let sum = |of: fn(i128, i128) -> i128| pairs.iter().map(|&(x, y)| of(x, y)).sum::<i128>();
            let about_means =
                |products: i128, a: i128, b: i128| (products * count as i128 - a * b) as f64 / count as f64;
            let (x, y): (Vec<f32>, Vec<f64>) = pairs.iter().map(|&(x, y)| (x as f32, y as f64)).unzip();
            let mut moments = Moments::default();
            let step = random.random_range(1..40);
            x.chunks(step)
                .zip(y.chunks(step))
                .for_each(|(x, y)| moments.merge(Moments::of_pairs(Values::F32(x), Values::F64(y))));
            assert!((moments.squares[0] - about_means(sum(|x, _| x * x), sum(|x, _| x), sum(|x, _| x))).abs() < 1e-6);
            assert!((moments.products - about_means(sum(|x, y| x * y), sum(|x, _| x), sum(|_, y| y))).abs() < 1e-6);
        }
    }
}
