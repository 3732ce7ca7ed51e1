//! How far a treatment stands out from the rest of its library.

use itertools::Itertools;

use crate::plate_model::MIN_LIBRARY_FAMILIES;
use crate::quantiles::median_and_mad;

/// Each of `sizes` as its distance from the median of those that are `of_library`, in 1.4826 times their median
/// absolute deviation. Too few members, or too many that are equal, give none.
///
/// ```
/// let sizes: Vec<_> = (0..=20).map(|size| Some(f64::from(size))).collect();
/// let z = cytofusion_stats::hits::library_z(&sizes, &[true; 21]);
/// assert_eq!((z[10], z[15]), (Some(0.0), Some(1.0 / 1.4826)));
/// ```
pub fn library_z(sizes: &[Option<f64>], of_library: &[bool]) -> Vec<Option<f64>> {
    let members = sizes.iter().zip(of_library).filter_map(|(size, &is)| size.filter(|_| is)).collect_vec();
    let spread = median_and_mad(&members).filter(|&(_, mad)| mad > 0.0 && members.len() >= MIN_LIBRARY_FAMILIES);
    sizes.iter().map(|size| size.zip(spread).map(|(size, (centre, mad))| (size - centre) / mad)).collect()
}
