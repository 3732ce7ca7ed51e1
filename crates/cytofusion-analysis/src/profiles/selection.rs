//! Feature selection: why each column should go.

use cytofusion_core::{Resources, Result, counted};
use cytofusion_io::pick_names;
use cytofusion_stats::redundancy::{Correlations, is_nearly_constant};
use itertools::Itertools;
use rayon::prelude::*;

use super::matrix::Matrix;
use super::options::{Preparation, SelectBy};
use super::scaling::ColumnSummary;

/// The patterns of names on the blocklist of Way 2019 (doi:10.6084/m9.figshare.10255811), in any channel.
const BLOCKLIST: &str = "Nuclei_Correlation_Manders_*,Nuclei_Correlation_RWC_*,Nuclei_Granularity_14_*,Nuclei_Granularity_15_*,Nuclei_Granularity_16_*";

/// pycytominer's limit on the size of a normalised value.
const MAX_SIZE: f64 = 500.0;

/// Correlations are summed in this many shares, whatever the threads, so that they round alike.
const SHARES: usize = 4;

/// For each column of `matrix`, the reason why `step` drops it, if it does.
pub(super) fn reasons(
    step: SelectBy,
    matrix: &Matrix,
    summaries: &[ColumnSummary],
    options: &Preparation,
    resources: &Resources,
) -> Result<Vec<Option<String>>> {
    let of_summaries = |reason: &dyn Fn(&ColumnSummary) -> Option<String>| Ok(summaries.iter().map(reason).collect());
    match step {
        SelectBy::Variance => of_summaries(&|column| {
            (column.variance <= options.min_variance).then(|| format!("its variance is {:.1e}", column.variance))
        }),
        SelectBy::Outliers => of_summaries(&|column| {
            (column.max_size > MAX_SIZE).then(|| format!("a value reaches {:.0}", column.max_size))
        }),
        SelectBy::Frequency => {
            matrix.map_columns(|_, values| is_nearly_constant(values).then(|| "it has too few different values".into()))
        }
        SelectBy::Correlation => {
            let twins = correlations(matrix, resources)?.redundant(options.max_correlation);
            Ok(twins.into_iter().map(|twin| Some(format!("it repeats {}", matrix.columns[twin?].name))).collect())
        }
        SelectBy::Blocklist => {
            let usual = BLOCKLIST.split(',').map(String::from).collect_vec();
            let mut reasons = vec![None; matrix.width()];
            // One list serves many pipelines, so a pattern need not match. A feature's bins go with it.
            for pattern in if options.blocklist.is_empty() { &usual } else { &options.blocklist } {
                for pattern in [pattern.clone(), format!("{pattern}_bin*")] {
                    let names = matrix.columns.iter().map(|column| column.name.as_str());
                    let picked = pick_names("--blocklist", std::slice::from_ref(&pattern), names).unwrap_or_default();
                    picked.into_iter().for_each(|column| reasons[column] = Some("it is on the blocklist".into()));
                }
            }
            Ok(reasons)
        }
    }
}

fn correlations(matrix: &Matrix, resources: &Resources) -> Result<Correlations> {
    let width = matrix.width();
    let bytes = (SHARES * width * width * size_of::<f64>()) as u64 + matrix.block_bytes() * resources.threads() as u64;
    resources.require_room(format!("the correlations of {}", counted(width, "column")), bytes)?;
    let means = matrix.map_columns(|_, values| values.iter().sum::<f64>() / values.len() as f64)?;
    let of_share = |share: usize| {
        let mut sums = Correlations::new(width);
        matrix
            .blocks()
            .skip(share)
            .step_by(SHARES)
            .try_for_each(|block| matrix.read(block).map(|values| sums.add(values, &means)))?;
        Ok(sums)
    };
    let mut shares: Vec<Correlations> = (0..SHARES).into_par_iter().map(of_share).collect::<Result<_>>()?;
    let mut all = shares.remove(0);
    shares.iter().for_each(|share| all.merge(share));
    Ok(all)
}
